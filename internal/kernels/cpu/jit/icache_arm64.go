//go:build !windows

package jit

// syncInstructionCache makes every core fetch what was just written to code.
func syncInstructionCache(code []byte) error {
	if len(code) > 0 {
		syncLines(&code[0], len(code))
	}
	return nil
}

//go:noescape
func syncLines(start *byte, bytes int)
