package export

// ONNX Runtime has few functions in float64. These are written with those that it has.

import "github.com/layoutopt/layoutopt/opr"

var float64Forms = map[opr.Mode]func(s *scope, x *tensor, alpha, beta float64) *tensor{
	opr.LeakyReLU: func(s *scope, x *tensor, alpha, _ float64) *tensor {
		return s.whereNegative(x, s.with("Mul", x, alpha))
	},
	opr.ELU: func(s *scope, x *tensor, alpha, _ float64) *tensor {
		return s.whereNegative(x, s.with("Mul", s.with("Sub", s.unary("Exp", x), 1), alpha))
	},
	opr.HardSigmoid: func(s *scope, x *tensor, alpha, beta float64) *tensor {
		return s.clip(s.with("Add", s.with("Mul", x, alpha), beta), 0, 1)
	},
	opr.Softplus: func(s *scope, x *tensor, _, _ float64) *tensor { // in the form that cannot overflow
		excess := s.unary("Log", s.with("Add", s.unary("Exp", s.unary("Neg", s.unary("Abs", x))), 1))
		return s.binary("Add", s.with("Max", x, 0), excess)
	},
}

// whereNegative gives y where x is less than 0, and x elsewhere.
func (s *scope) whereNegative(x, y *tensor) *tensor {
	return s.where(s.emit("Less", boolType, x.shape, list(x, s.number(x.dtype, 0))), y, x)
}

func (s *scope) trig(kind string, x *tensor) *tensor {
	switch {
	case x.dtype == float64Type && kind == "Cos":
		sine := s.unary("Sin", s.with("Mul", x, 0.5))
		return s.with("Add", s.with("Mul", s.binary("Mul", sine, sine), -2), 1)
	case x.dtype == float64Type && kind == "Tan":
		return s.binary("Div", s.unary("Sin", x), s.trig("Cos", x))
	}
	return s.unary(kind, x)
}
