package model

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math"
	"os"
	"slices"
	"testing"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"

	"github.com/layoutopt/layoutopt/graph"
)

func encoded(encode func(io.Writer, image.Image) error, img image.Image) []byte {
	var file bytes.Buffer
	return must(&file, encode(&file, img)).Bytes()
}

func exifOf(orientation byte) []byte {
	return slices.Concat([]byte("MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00"), []byte{orientation, 0, 0, 0, 0, 0, 0})
}

// halves is 16 wide and 8 high, white on the left and black on the right.
func halves() image.Image {
	img := image.NewGray(image.Rect(0, 0, 16, 8))
	for i := range img.Pix {
		if i%16 < 8 {
			img.Pix[i] = 255
		}
	}
	return img
}

// photo is halves as a JPEG file with that Exif orientation.
func photo(orientation byte) []byte {
	data := encoded(func(w io.Writer, img image.Image) error { return jpeg.Encode(w, img, &jpeg.Options{Quality: 100}) }, halves())
	return slices.Insert(data, 2, append([]byte("\xff\xe1\x00\x22Exif\x00\x00"), exifOf(orientation)...)...)
}

func pngPhoto(orientation byte) []byte {
	const afterHeader = 33
	body := append([]byte("eXIf"), exifOf(orientation)...)
	chunk := append(binary.BigEndian.AppendUint32(nil, uint32(len(body)-4)), body...)
	return slices.Insert(encoded(png.Encode, halves()), afterHeader, binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(body))...)
}

func TestImagesAreTurnedUpright(t *testing.T) {
	for orientation, c := range map[byte]struct {
		width   int
		topLeft uint8
	}{1: {16, 255}, 2: {16, 0}, 3: {16, 0}, 4: {16, 255}, 5: {8, 255}, 6: {8, 255}, 7: {8, 0}, 8: {8, 0}, 9: {16, 255}} {
		for _, file := range [][]byte{photo(orientation), pngPhoto(orientation)} {
			img := must(DecodeImage(file, 0))
			if img.Bounds().Dx() != c.width || img.At(0, 0) != (color.Gray{c.topLeft}) {
				t.Errorf("%q in orientation %d gives %v, starting with %v", file[:4], orientation, img.Bounds(), img.At(0, 0))
			}
		}
	}
}

func TestImageFormats(t *testing.T) {
	transparent := image.NewPaletted(image.Rect(0, 0, 2, 1), color.Palette{color.NRGBA{255, 0, 51, 0}, color.NRGBA{0, 102, 255, 255}})
	transparent.Pix[1] = 1
	opaque := *transparent
	opaque.Palette = color.Palette{color.RGBA{255, 0, 51, 255}, color.RGBA{0, 102, 255, 255}}
	plainGIF := encoded(func(w io.Writer, img image.Image) error { return gif.Encode(w, img, nil) }, &opaque)
	const afterPalette = 19
	folder := t.TempDir()
	for name, file := range map[string][]byte{
		"png":             encoded(png.Encode, twoPixels()),
		"bmp":             encoded(bmp.Encode, twoPixels()),
		"tiff":            encoded(func(w io.Writer, img image.Image) error { return tiff.Encode(w, img, nil) }, twoPixels()),
		"gif":             plainGIF,
		"transparent png": encoded(png.Encode, transparent),
		"transparent gif": slices.Insert(slices.Clone(plainGIF), afterPalette, []byte("\x21\xf9\x04\x01\x00\x00\x00\x00")...),
	} {
		t.Run(name, func(t *testing.T) {
			path := writeFile(t, folder, "nameless", file)
			if !IsImage(path) {
				t.Error("it is not taken for an image")
			}
			wantTensor(t, must(FromImage(must(ReadImage(path)), graph.Float32(3, 1, 2), ImageOptions{})), floats(dims{3, 1, 2}, 1, 0, 0, 0.4, 0.2, 1))
			_, err := ReadImage(writeFile(t, folder, "short.png", file[:len(file)*2/3]))
			wantError(t, err, "short.png", "cut short")
		})
	}
	if IsImage(writeFile(t, folder, "text.png", "BMW and GIFs")) {
		t.Error("text is taken for an image")
	}
}

// Each of these files is 32 by 32 pixels of one colour.
func TestLossyImages(t *testing.T) {
	for _, name := range []string{"lossy.webp", "lossy_alpha.webp", "unequal_chroma.jpg"} {
		got := must(FromImage(must(ReadImage("testdata/"+name)), graph.Float32(3, 1, 1), ImageOptions{Scale: 1})).Float64s()
		if !slices.EqualFunc(got, []float64{250, 20, 40}, func(a, b float64) bool { return math.Abs(a-b) < 3 }) {
			t.Errorf("%s gives %v", name, got)
		}
	}
}

func TestUnreadableImagesAreNamed(t *testing.T) {
	restarts := must(os.ReadFile("testdata/progressive_restarts.jpg"))
	for want, file := range map[string][]byte{
		"HEIC images cannot be read":              []byte("\x00\x00\x00\x18ftypheic\x00\x00\x00\x00mif1heic"),
		"AVIF images cannot be read":              []byte("\x00\x00\x00\x1cftypavif\x00\x00\x00\x00avifmif1miaf"),
		"a progressive JPEG with restart markers": restarts,
		"cut short":                        restarts[:len(restarts)/2],
		"a JPEG with arithmetic coding":    bytes.Replace(photo(1), []byte{0xff, 0xc0}, []byte{0xff, 0xc9}, 1),
		"this kind of JPEG cannot be read": bytes.Replace(photo(1), []byte{0xff, 0xc0, 0, 11, 8}, []byte{0xff, 0xc1, 0, 11, 12}, 1),
		"an animated WebP":                 must(os.ReadFile("testdata/animated.webp")),
		"not a JPEG, PNG":                  []byte("some text"),
		"a web page":                       []byte("<html>"),
	} {
		_, err := DecodeImage(file, 0)
		wantError(t, err, want)
	}
	_, err := DecodeImage(photo(1), 127)
	wantError(t, err, "16x8 is over the limit of 127 pixels")
}
