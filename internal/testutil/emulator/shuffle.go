package emulator

func move(out *vector, in *sources) { copy(out[:4*in.lanes], in.y[:]) }

// insert replaces one element of x by the first of y.
func insert(bytes int) computation {
	return func(out *vector, in *sources) {
		copy(out[:4*in.lanes], in.x[:])
		copy(out[in.imm*bytes%(4*in.lanes):], in.y[:bytes])
	}
}

func extract(bytes int) computation {
	return func(out *vector, in *sources) { copy(out[:bytes], in.y[in.imm*bytes%blockBytes:]) }
}

// shuffled returns the lane that two bits of imm choose for lane i, in the same block.
func shuffled(i, imm int) int { return i - i%blockLanes + imm>>(i%blockLanes*2)&3 }

// permuteBlocks has four bits for each half of the result: which block of x and y, or none.
func permuteBlocks(out *vector, in *sources) {
	for i := range 2 {
		control := in.imm >> (4 * i)
		if control&8 == 0 {
			copy(out.block(i), choose(control&2 == 0, in.x, in.y).block(control&1))
		}
	}
}

// shuffleBlocks takes the lower half of the result from x, and the upper from y.
func shuffleBlocks(out *vector, in *sources) {
	blocks := in.lanes / blockLanes
	for i, imm := 0, in.imm; i < blocks; i, imm = i+1, imm/blocks {
		copy(out.block(i), choose(i < blocks/2, in.x, in.y).block(imm%blocks))
	}
}

// shuffleBytes picks bytes of x within each block, or 0 for a negative index.
func shuffleBytes(out *vector, in *sources) {
	for i, index := range in.y[:4*in.lanes] {
		if index < 0x80 {
			out[i] = in.x[i-i%blockBytes+int(index%blockBytes)]
		}
	}
}

// permuteBytes replaces each index in the destination with that byte of x and then y.
func permuteBytes(out *vector, in *sources) {
	n := 4 * in.lanes
	for i, index := range in.old[:n] {
		out[i] = choose(int(index)&n == 0, in.x, in.y)[int(index)%n]
	}
}
