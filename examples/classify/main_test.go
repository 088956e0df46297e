package main

import "os"

func Example() {
	os.Args = []string{"classify", "../../testdata/colour.yaml", "../../testdata/green.png"}
	main()
	// Output:
	// class 1, score 2.429
	// class 2, score -0.916
	// class 0, score -2.118
}
