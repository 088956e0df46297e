# A stand-in for a text encoder. It looks each token of vocab.txt up in a table of three made-up
# traits: being an animal, resting and moving.
version: 1
inputs:
  - {name: input_ids, shape: [1, -1], dtype: int64}
  - {name: attention_mask, shape: [1, -1], dtype: int64}
nodes:
  - {name: flat, op: Reshape, inputs: [input_ids], shape: [-1]}
  - {name: list, op: Constant, value: [0, 0, 0,  0, 0, 0,  0, 0, 0,  3, 0, 0,  3, 0, 0,  0, 4, 0,  0, 0, 4,  0, 0, 0]}
  - {name: table, op: Reshape, inputs: [list], shape: [1, 8, 3]}
  - {name: tokens, op: Lookup, inputs: [table, flat], axis: 1}
  - {name: weights, op: Cast, inputs: [attention_mask], dtype: float32}
  - {name: column, op: Reshape, inputs: [weights], shape: [1, -1, 1]}
  - {name: last_hidden_state, op: Elemwise, mode: mul, inputs: [tokens, column]}
outputs: [last_hidden_state]
