package vision

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/picture"
)

var teal = [3]float64{10, 120, 130}

func randomCase(seed int) (*rand.Rand, image.Image, *graph.Tensor, Options) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	img := randomImage(random, 1+random.IntN(90), 1+random.IntN(40))
	o := Options{Fit: Fit(random.IntN(3)), Filter: Filter(random.IntN(2)), Scale: 1, Fill: color.RGBA{10, 120, 130, 255}}
	if size := img.Bounds().Size(); seed%3 == 0 {
		corner := img.Bounds().Min.Add(image.Pt(random.IntN(size.X+8)-6, random.IntN(size.Y+8)-6))
		o.Region = image.Rectangle{corner, corner.Add(image.Pt(1+random.IntN(size.X+6), 1+random.IntN(size.Y+6)))}
	}
	return random, img, graph.NewTensor(graph.Float32(min(1+2*random.IntN(4), 3), 1+random.IntN(24), 1+random.IntN(44))), o
}

func TestResizeFollowsItsMap(t *testing.T) {
	for seed := range 400 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			_, img, got, o := randomCase(seed)
			back := must(Resize(got, 0, img, o))
			clip, radiusX, radiusY := cmp.Or(o.Region, img.Bounds()).Intersect(img.Bounds()), 1.0, 1.0
			if o.Filter == Antialiased {
				radiusX, radiusY = max(back[0], 1), max(back[4], 1)
			}
			values := got.Float64s()
			wantPixels(t, got, 0.01, func(column, row int) [3]float64 {
				x, y := back[2]+back[0]*(float64(column)+0.5), back[5]+back[4]*(float64(row)+0.5)
				inside := func(dx, dy float64) bool { return image.Pt(int(math.Floor(x+dx)), int(math.Floor(y+dy))).In(clip) }
				const e = 1e-9 // a centre on the very edge may fall either way
				corners := []bool{inside(-e, -e), inside(-e, e), inside(e, -e), inside(e, e)}
				first := values[row*got.Shape[2]+column]
				if filled := first == teal[0] || math.Abs(first-88.25) < 1e-3; !slices.Contains(corners, true) || filled && slices.Contains(corners, false) {
					return teal
				}
				sum, weight := triangle(img, clip, x, y, radiusX, radiusY)
				return [3]float64{sum[0] / weight, sum[1] / weight, sum[2] / weight}
			})
		})
	}
}

func TestFits(t *testing.T) {
	frame := &Frame{Pix: make([]byte, 3*192*108), Width: 192, Height: 108}
	for name, c := range map[string]struct {
		o    Options
		want Box // what a tensor of 64 by 64 shows
	}{
		"stretch":        {Options{}, Box{0, 0, 192, 108}},
		"letterbox":      {Options{Fit: Letterbox}, Box{0, -42, 192, 150}},
		"crop":           {Options{Fit: Crop}, Box{25 * 192.0 / 114, 0, 89 * 192.0 / 114, 108}},
		"region":         {Options{Region: image.Rect(-4, 10, 60, 26)}, Box{-4, 10, 60, 26}},
		"boxed region":   {Options{Fit: Letterbox, Region: image.Rect(20, 10, 29, 74)}, Box{-7, 10, 57, 74}},
		"cropped region": {Options{Fit: Crop, Region: image.Rect(20, 10, 52, 74)}, Box{20, 26, 52, 58}},
	} {
		tensor, back, err := FromImage(frame, graph.Float32(2, 3, 64, 64), c.o)
		if got := back.Box(Box{0, 0, 64, 64}); err != nil || got.IoU(c.want) < 0.99999 {
			t.Fatalf("%s shows %v, want %v: %v", name, got, c.want, err)
		}
		want := 0.0
		if c.o.Fit == Letterbox {
			want = 114.0 / 255
		}
		if values := tensor.Float64s(); math.Abs(values[0]-want) > 1e-6 || values[len(values)-1] != values[0] {
			t.Errorf("%s has %v and %v in its corners, want %v", name, values[0], values[len(values)-1], want)
		}
	}
}

func TestWarp(t *testing.T) {
	for seed := range 200 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, img, got, o := randomCase(seed)
			toTensor := Transform{1, 0, -3, 0, 1, -2, 0, 0, 1}
			for i, spread := range [...]float64{0.6, 0.4, 9, 0.4, 0.6, 5, 0.02, 0.02} {
				toTensor[i] += spread * (random.Float64() - 0.5)
			}
			m, clip := must(Warp(got, 0, img, toTensor, o)), cmp.Or(o.Region, img.Bounds()).Intersect(img.Bounds())
			if p := m.Point(toTensor.Point(Point{3, 4})); math.Hypot(float64(p.X-3), float64(p.Y-4)) > 1e-3 {
				t.Fatalf("the map back gives %v, want (3, 4)", p)
			}
			tolerance, stored := 0.01, img
			if turned, ok := img.(*picture.Oriented); ok {
				stored = turned.Stored
			}
			// The levels of an image that has to be asked for each pixel are rounded to 8 bits.
			if img.ColorModel() == color.CMYKModel || img.ColorModel() == color.YCbCrModel && stored.Bounds().Min.X < 0 {
				tolerance = 0.51
			}
			wantPixels(t, got, tolerance, func(column, row int) [3]float64 {
				u, v := float64(column), float64(row)
				w := m[6]*u + m[7]*v + m[8]
				sum, weight := triangle(img, clip, (m[0]*u+m[1]*v+m[2])/w+0.5, (m[3]*u+m[4]*v+m[5])/w+0.5, 1, 1)
				return [3]float64{sum[0] + (1-weight)*teal[0], sum[1] + (1-weight)*teal[1], sum[2] + (1-weight)*teal[2]}
			})
		})
	}
}

func TestSlotsOfAnyType(t *testing.T) {
	img := randomImage(rand.New(rand.NewPCG(1, 2)), 50, 30)
	o := Options{Fit: Letterbox, Scale: 1, Mean: []float32{10, 20, 30}, Deviation: []float32{0.9}, BGR: true}
	for name, write := range map[string]func(*graph.Tensor, int, Options) (Transform, error){
		"Resize": func(dst *graph.Tensor, slot int, o Options) (Transform, error) { return Resize(dst, slot, img, o) },
		"Warp": func(dst *graph.Tensor, slot int, o Options) (Transform, error) {
			return Warp(dst, slot, img, Affine(0.4, 0.1, 0, -0.1, 0.4, 2), o)
		},
	} {
		plain := graph.NewTensor(graph.Float32(3, 12, 10))
		must(write(plain, 0, Options{Fit: Letterbox, Scale: 1}))
		levels := plain.Float64s()
		for dtype, tolerance := range map[formats.DType]float64{formats.Float32: 1e-3, formats.Float16: 0.13, formats.Uint8: 0.501, formats.Int8: 0.501, formats.Int32: 0.501} {
			for _, format := range []formats.Format{formats.NCHW, formats.NHWC, formats.NCHW8, formats.CHWN4, "NCHW4h4w4c"} {
				batch := graph.NewTensor(graph.Type{Encoding: graph.Encoding{DType: dtype}, Shape: []int{3, 3, 12, 10}, Format: format})
				must(write(batch, 1, o))
				low, high := dtype.Range()
				for i, got := range batch.Float64s() {
					want := 0.0
					if c := i / 120 % 3; i/360 == 1 {
						want = min(max((levels[(2-c)*120+i%120]-float64(o.Mean[c]))/0.9, low), high)
					}
					if !(math.Abs(got-want) <= tolerance) {
						t.Fatalf("%s into %v: element %d is %v, want %v", name, batch.Type, i, got, want)
					}
				}
			}
		}
	}
}

func TestNoAllocation(t *testing.T) {
	photo, batch := image.NewYCbCr(image.Rect(0, 0, 200, 100), image.YCbCrSubsampleRatio420), graph.NewTensor(graph.Float32(4, 3, 32, 32).In(formats.NHWC))
	frame, detections, side := &Frame{Pix: make([]byte, 3*200*100), Width: 200, Height: 100}, make([]Detection, 50), 60
	boxed := Options{Fit: Letterbox, Mean: []float32{0.5}}
	allocations := testing.AllocsPerRun(20, func() {
		side--
		must(Resize(batch, 0, photo, boxed))
		must(Resize(batch, 1, frame, Options{Region: image.Rect(1, 1, side, side)}))
		must(Warp(batch, 2, photo, Affine(1, 0.2, 0, 0, 1, 0), Options{}))
		NMS(detections, 0.5)
	})
	if allocations != 0 {
		t.Errorf("got %v allocations", allocations)
	}
}

func TestBadInput(t *testing.T) {
	tensor, good := graph.NewTensor(graph.Float32(2, 3, 4, 4)), image.NewGray(image.Rect(0, 0, 16, 4))
	shortChroma := image.NewYCbCr(image.Rect(0, 0, 17, 3), image.YCbCrSubsampleRatio420)
	shortChroma.Cr = shortChroma.Cr[1:]
	for _, c := range []struct {
		dst  *graph.Tensor
		slot int
		img  image.Image
		o    Options
		want string
	}{
		{nil, 0, good, Options{}, "tensor is nil"},
		{graph.TensorOf([]float32{1}, 1, 3, 4, 4), 0, good, Options{}, "the buffer has 4"},
		{graph.NewTensor(graph.Float32(1, 4, 4, 4)), 0, good, Options{}, "1 or 3 channels"},
		{tensor, 2, good, Options{}, "no slot 2 in a batch of 2"},
		{tensor, 0, nil, Options{}, "image is empty"},
		{tensor, 0, (*image.RGBA)(nil), Options{}, "image is empty"},
		{tensor, 0, (*Frame)(nil), Options{}, "image is empty"},
		{tensor, 0, &Frame{Width: 2, Height: -1}, Options{}, "image is empty"},
		{tensor, 0, &Frame{Pix: make([]byte, 11), Width: 2, Height: 2}, Options{}, "has 11 bytes, too few"},
		{tensor, 0, &Frame{Pix: make([]byte, 99), Width: 2, Height: 2, Stride: 2}, Options{}, "stride is 2 bytes"},
		{tensor, 0, &Frame{Pix: make([]byte, 99), Width: 2, Height: 2, Order: 6}, Options{}, "order"},
		{tensor, 0, &Frame{Pix: make([]byte, 99), Width: 2, Height: 2, Matrix: 3}, Options{}, "matrix"},
		{tensor, 0, &Frame{Pix: make([]byte, 5), Width: 2, Height: 2, Order: NV12}, Options{}, "chroma: the image's buffer has 1 bytes"},
		{tensor, 0, &Frame{Pix: make([]byte, 6), Width: 3, Height: 1, Order: YUYV}, Options{}, "chroma"},
		{tensor, 0, shortChroma, Options{}, "has 17 bytes, too few"},
		{tensor, 0, good, Options{Fit: 3}, "no fit 3"},
		{tensor, 0, good, Options{Filter: 2}, "no filter 2"},
		{tensor, 0, good, Options{Region: image.Rect(3, 3, 3, 9)}, "region (3,3)-(3,9) is empty"},
		{tensor, 0, good, Options{Region: image.Rect(0, 0, math.MaxInt, 9)}, "too large"},
		{tensor, 0, good, Options{Deviation: []float32{0}}, "no finite numbers"},
	} {
		_, resizing := Resize(c.dst, c.slot, c.img, c.o)
		_, warping := Warp(c.dst, c.slot, c.img, Affine(1, 0, 0, 0, 1, 0), c.o)
		for _, err := range []error{resizing, warping} {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		}
	}
	for _, flat := range []Transform{{}, Affine(1, 2, 0, 2, 4, 0), Affine(math.NaN(), 0, 0, 0, 1, 0), Affine(1, 0, math.Inf(1), 0, 1, 0)} {
		if _, err := Warp(tensor, 0, good, flat, Options{}); err == nil {
			t.Errorf("%v is taken", flat)
		}
	}
}

// The bytes are those of the standards' colour bars, at full intensity.
func TestVideoFramesFollowTheirStandards(t *testing.T) {
	for _, c := range []struct {
		Matrix
		y, cb, cr byte
		want      [3]float64
	}{
		{BT601, 16, 128, 128, [3]float64{}}, {BT601, 235, 128, 128, [3]float64{255, 255, 255}},
		{BT601, 81, 90, 240, [3]float64{255, 0, 0}}, {BT601, 170, 166, 16, [3]float64{0, 255, 255}},
		{BT709, 63, 102, 240, [3]float64{255, 0, 0}}, {BT709, 219, 16, 138, [3]float64{255, 255, 0}},
		{FullRange, 76, 85, 255, [3]float64{255, 0, 0}},
	} {
		luma, chroma := slices.Repeat([]byte{c.y}, 64*4), slices.Repeat([]byte{c.cb, c.cr}, 32*2)
		for _, frame := range []Frame{
			{Pix: slices.Concat(luma, chroma), Order: NV12},
			{Pix: luma, Chroma: chroma, Order: NV12},
			{Pix: slices.Repeat([]byte{c.y, c.cb, c.y, c.cr}, 32*4), Order: YUYV},
		} {
			frame.Width, frame.Height, frame.Matrix = 64, 4, c.Matrix
			got := graph.NewTensor(graph.Float32(3, 2, 8))
			must(Resize(got, 0, &frame, Options{Scale: 1}))
			wantPixels(t, got, 1.7, func(int, int) [3]float64 { return c.want })
		}
	}
}
