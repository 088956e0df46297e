package task

// MatMul multiplies matrices: Out(n, c, h, w) is the sum over k of In[0](n, k, h, w) * In[1](n, c, h, k).
//
// On bytes it sums the products of each less its Zero as an int32, and gives that as a float32.
// Their scales are left to Post.
type MatMul struct{}

// MaxByteDepth is the most products of bytes whose sum surely fits an int32.
const MaxByteDepth = 1 << 31 / (255 * 255)

func (MatMul) sources() int           { return 2 }
func (MatMul) divisible(int) bool     { return true }
func (MatMul) sign(*Task, *signature) {} // it is the one type with no letter

func (MatMul) needs(t Task, source int, b Box) Box {
	k := [2]int{C, W}[source]
	return b.With(k, Span{To: t.In[source].Shape[k]})
}
