package opr

// Border says what lies beyond the edges of an image abcd.
type Border string

// The borders.
const (
	BorderReplicate  Border = "replicate"  // aa|abcd|dd
	BorderReflect    Border = "reflect"    // ba|abcd|dc
	BorderReflect101 Border = "reflect101" // cb|abcd|cb
	BorderWrap       Border = "wrap"       // cd|abcd|ab
	BorderConstant   Border = "constant"
)

func (b Border) validate() error {
	return wantOneOf("border", b, BorderReplicate, BorderReflect, BorderReflect101, BorderWrap, BorderConstant)
}
