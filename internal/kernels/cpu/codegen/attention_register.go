package codegen

func init() { register(newAttention, "attention") }
