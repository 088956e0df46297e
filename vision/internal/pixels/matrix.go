package pixels

// Matrix says how Y, Cb and Cr stand for red, green and blue.
type Matrix uint8

// The matrices. Video has luma from 16 to 235, and chroma from 16 to 240.
const (
	JPEG Matrix = iota
	Video601
	Video709
	Matrices // their count
)

// Factors say what a level is: (Y - Black) * Gain, and so much of each chroma less 128.
type Factors struct{ Black, Gain, CrToRed, CbToGreen, CrToGreen, CbToBlue float32 }

var factors = [Matrices]Factors{
	JPEG:     {0, 1, 91881.0 / 65792, -22554.0 / 65792, -46802.0 / 65792, 116130.0 / 65792}, // those of color.YCbCr.RGBA
	Video601: video(0.299, 0.114),
	Video709: video(0.2126, 0.0722),
}

// video returns the factors for a standard's shares of red and blue in luma.
func video(red, blue float32) Factors {
	crToRed, cbToBlue, green := 2*(1-red)*255/224, 2*(1-blue)*255/224, 1-red-blue
	return Factors{16, 255.0 / 219, crToRed, -cbToBlue * blue / green, -crToRed * red / green, cbToBlue}
}

// Factors returns those of m, which must not be changed.
func (m Matrix) Factors() *Factors { return &factors[m] }

// RGB returns levels from 0 to 255.
func (f *Factors) RGB(luma, blue, red byte) (r, g, b float32) {
	y, cb, cr := (float32(luma)-f.Black)*f.Gain, float32(blue)-128, float32(red)-128
	return clamp(y+f.CrToRed*cr, 0, 255), clamp(y+f.CbToGreen*cb+f.CrToGreen*cr, 0, 255), clamp(y+f.CbToBlue*cb, 0, 255)
}
