package picture

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"

	"github.com/bep/imagemeta"
)

// exifOrientations holds the meanings of Exif's tag. Any other value is upright.
var exifOrientations = map[int]Orientation{
	2: {MirrorX: true},
	3: {MirrorX: true, MirrorY: true},
	4: {MirrorY: true},
	5: {Transpose: true},
	6: {MirrorY: true, Transpose: true},
	7: {MirrorX: true, MirrorY: true, Transpose: true},
	8: {MirrorX: true, Transpose: true},
}

var xmpOrientation = regexp.MustCompile(`tiff:Orientation(?:=["']|>)(\d)`)

// orientation is that of a file's Exif, or else of its XMP, as Pillow has it.
// Viewers show an image whose metadata is damaged as it is stored, and so do we.
func (f format) orientation(file []byte) Orientation {
	if f.metadata == nil {
		return Orientation{}
	}
	blocks := f.metadata(file)
	for _, block := range blocks {
		for bytes.HasPrefix(block, []byte("Exif\x00")) && len(block) >= 6 { // JPEG's prefix, which writers copy into other formats
			block = block[6:]
		}
		if value, ok := tiffTag(block, "Orientation"); ok {
			return exifOrientations[value]
		}
	}
	for _, block := range blocks {
		match := xmpOrientation.FindSubmatch(block)
		if match != nil {
			return exifOrientations[int(match[1][0]-'0')]
		}
	}
	return Orientation{}
}

// tiffTag returns a number in the first directory of a TIFF file, or of Exif, which has the same form.
func tiffTag(file []byte, name string) (value int, found bool) {
	_, _ = imagemeta.Decode(imagemeta.Options{
		R: bytes.NewReader(file), ImageFormat: imagemeta.TIFF, Sources: imagemeta.EXIF,
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Namespace == "IFD0" && tag.Tag == name },
		HandleTag: func(tag imagemeta.TagInfo) error {
			// The tags are defined as SHORT, but writers use any integer type.
			number, err := strconv.Atoi(fmt.Sprint(tag.Value))
			value, found = number, err == nil
			return imagemeta.ErrStopWalking
		},
	})
	return value, found
}

func tiffMetadata(file []byte) [][]byte { return [][]byte{file} }

const jpegScan = 0xda

// jpegSegments yields the marker and the contents of each segment ahead of the first scan.
func jpegSegments(file []byte) iter.Seq2[byte, []byte] {
	return func(yield func(byte, []byte) bool) {
		for rest := file[2:]; len(rest) >= 4; {
			if rest[0] != 0xff || rest[1] == 0xff { // padding
				rest = rest[1:]
				continue
			}
			end := min(2+max(int(binary.BigEndian.Uint16(rest[2:])), 2), len(rest))
			if rest[1] == jpegScan || !yield(rest[1], rest[4:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

func jpegMetadata(file []byte) (blocks [][]byte) {
	const app1 = 0xe1
	for marker, contents := range jpegSegments(file) {
		if marker == app1 {
			blocks = append(blocks, contents)
		}
	}
	return blocks
}

func webpMetadata(file []byte) (blocks [][]byte) {
	for rest := file[12:]; len(rest) >= 8; {
		size := int(min(uint64(binary.LittleEndian.Uint32(rest[4:])), uint64(len(rest)-8)))
		if string(rest[:4]) == "EXIF" || string(rest[:4]) == "XMP " {
			blocks = append(blocks, rest[8:8+size])
		}
		rest = rest[min(8+size+size%2, len(rest)):]
	}
	return blocks
}

func pngMetadata(file []byte) (blocks [][]byte) {
	texts := map[string]bool{} // of each, only the first is inflated
	for rest := file[8:]; len(rest) >= 12; {
		size := int(min(uint64(binary.BigEndian.Uint32(rest)), uint64(len(rest)-12)))
		kind, contents := string(rest[4:8]), rest[8:8+size]
		rest = rest[12+size:]
		if kind == "eXIf" {
			blocks = append(blocks, contents)
		}
		if kind != "tEXt" && kind != "zTXt" && kind != "iTXt" {
			continue
		}
		keyword, text, _ := bytes.Cut(contents, []byte{0})
		if texts[string(keyword)] {
			continue
		}
		texts[string(keyword)] = true
		switch string(keyword) {
		case "XML:com.adobe.xmp":
			blocks = append(blocks, pngText(kind, text))
		case "Raw profile type exif", "Raw profile type APP1": // ImageMagick's: a name, a length, and lines of hexadecimal
			words := bytes.Fields(pngText(kind, text))
			exif, _ := hex.AppendDecode(nil, bytes.Join(words[min(2, len(words)):], nil))
			blocks = append(blocks, exif)
		}
	}
	return blocks
}

// pngText returns the text of a chunk of that kind, given what follows its keyword.
func pngText(kind string, rest []byte) []byte {
	const maxText = 1 << 20
	if kind == "tEXt" || len(rest) < 2 {
		return rest
	}
	text := rest[1:]
	if kind == "iTXt" { // a flag and a method of compression, a language, and a translated keyword
		fields := bytes.SplitN(rest[2:], []byte{0}, 3)
		text = fields[len(fields)-1]
		if rest[0] == 0 {
			return text
		}
	}
	inflater, err := zlib.NewReader(bytes.NewReader(text))
	if err != nil {
		return nil
	}
	text, _ = io.ReadAll(io.LimitReader(inflater, maxText))
	return text
}
