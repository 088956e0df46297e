package picture

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func decode(file []byte, maxPixels int) (image.Image, error) {
	return Decode(bytes.NewReader(file), maxPixels)
}

// levelsAt returns red, green and blue, of a transparent pixel too.
func levelsAt(img image.Image, x, y int) []int {
	c := color.NRGBAModel.Convert(img.At(x, y)).(color.NRGBA)
	return []int{int(c.R), int(c.G), int(c.B)}
}

// twoPixels is 2 wide and 1 high, and does not start at the origin.
func twoPixels() image.Image {
	img := image.NewRGBA(image.Rect(5, 5, 7, 6))
	img.Set(5, 5, color.RGBA{255, 0, 51, 255})
	img.Set(6, 5, color.RGBA{0, 102, 255, 255})
	return img
}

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
			img := must(decode(file, 0))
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
	for name, file := range map[string][]byte{
		"png":             encoded(png.Encode, twoPixels()),
		"bmp":             encoded(bmp.Encode, twoPixels()),
		"tiff":            encoded(func(w io.Writer, img image.Image) error { return tiff.Encode(w, img, nil) }, twoPixels()),
		"gif":             plainGIF,
		"transparent png": encoded(png.Encode, transparent),
		"transparent gif": slices.Insert(slices.Clone(plainGIF), afterPalette, []byte("\x21\xf9\x04\x01\x00\x00\x00\x00")...),
	} {
		t.Run(name, func(t *testing.T) {
			if !Is(bytes.NewReader(file)) {
				t.Error("it is not taken for an image")
			}
			img := must(decode(file, 0))
			if got := append(levelsAt(img, 0, 0), levelsAt(img, 1, 0)...); !slices.Equal(got, []int{255, 0, 51, 0, 102, 255}) {
				t.Errorf("got %v", got)
			}
			_, err := decode(file[:len(file)*2/3], 0)
			wantError(t, err, "cut short")
		})
	}
	if Is(strings.NewReader("BMW and GIFs")) {
		t.Error("text is taken for an image")
	}
}

// Each of these files is 32 by 32 pixels of one colour.
func TestLossyImages(t *testing.T) {
	for _, name := range []string{"lossy.webp", "lossy_alpha.webp", "unequal_chroma.jpg"} {
		got := levelsAt(must(decode(must(os.ReadFile("testdata/"+name)), 0)), 16, 16)
		if !slices.EqualFunc(got, []int{250, 20, 40}, func(a, b int) bool { return max(a-b, b-a) < 3 }) {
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
		"a group 3 fax with 2-D coding":    fax(3, 0, "", [2]uint16{292, 1}),
		"bits in reverse order":            fax(1, 0, "\x01", [2]uint16{266, 2}),
		"an animated WebP":                 must(os.ReadFile("testdata/animated.webp")),
		"not a JPEG, PNG":                  []byte("some text"),
		"a web page":                       []byte("<html>"),
	} {
		_, err := decode(file, 0)
		wantError(t, err, want)
	}
	_, err := decode(photo(1), 127)
	wantError(t, err, "16x8 is over the limit of 127 pixels")
}

func TestOrientationIsFoundWhereverItIsKept(t *testing.T) {
	exif := exifOf(6)
	asLong := bytes.Replace(exif, []byte("\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00"), []byte("\x00\x04\x00\x00\x00\x01\x00\x00\x00\x06"), 1)
	prefixed, xmp := slices.Concat([]byte("Exif\x00\x00"), exif), []byte(`<rdf:Description tiff:Orientation="6"/>`)
	inJPEG := func(segments ...[]byte) []byte {
		file := encoded(func(w io.Writer, img image.Image) error { return jpeg.Encode(w, img, nil) }, halves())
		for _, s := range slices.Backward(segments) {
			file = slices.Insert(file, 2, append(binary.BigEndian.AppendUint16([]byte{0xff, 0xff, 0xe1}, uint16(len(s)+2)), s...)...)
		}
		return file
	}
	inPNG := func(kind string, contents []byte) []byte {
		file, body := encoded(png.Encode, halves()), append([]byte(kind), contents...)
		chunk := append(binary.BigEndian.AppendUint32(nil, uint32(len(contents))), body...)
		return slices.Insert(file, len(file)-12, binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(body))...)
	}
	inWebP := func(kind string, contents []byte) []byte {
		file := slices.Concat(must(os.ReadFile("testdata/lossy_alpha.webp")), binary.LittleEndian.AppendUint32([]byte(kind), uint32(len(contents))), contents, make([]byte, len(contents)%2))
		binary.LittleEndian.PutUint32(file[4:], uint32(len(file)-8))
		return file
	}
	var profile bytes.Buffer
	deflater := zlib.NewWriter(&profile)
	must(fmt.Fprintf(deflater, "\nexif\n%8d\n%x\n%x\n", len(prefixed), prefixed[:9], prefixed[9:]))
	must(0, deflater.Close())
	for name, file := range map[string][]byte{
		"as a LONG":              inJPEG(slices.Concat(prefixed[:6], asLong)),
		"after XMP":              inJPEG(bytes.ReplaceAll(xmp, []byte("6"), []byte("1")), prefixed),
		"in XMP alone":           inJPEG(xmp),
		"after a PNG's pixels":   inPNG("eXIf", exif),
		"in a PNG, prefixed":     inPNG("eXIf", prefixed),
		"in a PNG's raw profile": inPNG("zTXt", append([]byte("Raw profile type exif\x00\x00"), profile.Bytes()...)),
		"in a PNG's XMP":         inPNG("iTXt", append([]byte("XML:com.adobe.xmp\x00\x00\x00\x00\x00"), xmp...)),
		"in a WebP":              inWebP("EXIF", exif),
		"in a WebP, prefixed":    inWebP("EXIF", prefixed),
		"in a WebP's XMP":        inWebP("XMP ", xmp),
	} {
		turned, ok := must(decode(file, 0)).(*Oriented)
		if !ok || turned.Orientation != (Orientation{MirrorY: true, Transpose: true}) {
			t.Errorf("an orientation %s was missed", name)
		}
	}
}

var upright = [2]uint16{274, 1}

// fax returns a TIFF file of one row of 8 pixels, from its fax code, with one more tag.
func fax(compression, photometric uint16, code string, more [2]uint16) []byte {
	tags := [][2]uint16{{256, 8}, {257, 1}, {258, 1}, {259, compression}, {262, photometric}, {273, 122}, {278, 1}, {279, uint16(len(code))}, more}
	slices.SortFunc(tags, func(a, b [2]uint16) int { return int(a[0]) - int(b[0]) })
	file := []byte("II*\x00\x08\x00\x00\x00\x09\x00")
	for _, tag := range tags {
		file = must(binary.Append(file, binary.LittleEndian, []uint16{tag[0], 3, 1, 0, tag[1], 0}))
	}
	return append(append(file, 0, 0, 0, 0), code...)
}

func TestFaxFollowsItsPhotometricTag(t *testing.T) {
	const zeroBits = "\x80\x08\x00\x80" // in group 4, a row like the white one above it, and the end
	for photometric, want := range []color.Gray{{255}, {0}} {
		if got := must(decode(fax(4, uint16(photometric), zeroBits, upright), 0)).At(3, 0); got != want {
			t.Errorf("photometric interpretation %d gives %v, want %v", photometric, got, want)
		}
	}
}

func TestLopsidedImagesAreRefusedFromTheHeader(t *testing.T) {
	for _, size := range []image.Point{{1<<20 + 1, 1}, {1, 1<<20 + 1}} {
		file := encoded(bmp.Encode, image.NewGray(image.Rectangle{Max: size}))
		_, err := decode(file[:2000], 0)
		wantError(t, err, "over the limit of 1048576 pixels on a side")
	}
}

// The decoders are their libraries' to test. What walks a file for its metadata is ours.
func FuzzOrientation(f *testing.F) {
	for _, file := range [][]byte{photo(6), pngPhoto(6), fax(4, 1, "", upright), must(os.ReadFile("testdata/lossy_alpha.webp"))} {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		kind, _ := formatOf(file)
		if len(file) < 12 {
			t.Skip("no decoder accepts so little")
		}
		kind.orientation(file)
	})
}
