package profiles

// ONNX is the target of a plan that is to be saved as standard ONNX, with the fewest elements
// transposed. It is no machine, so it is not among [Targets] and has no [AnalyticModel].
const ONNX Target = "onnx"
