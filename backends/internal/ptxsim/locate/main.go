// Locate prints the folder of the stand-in CUDA driver, after building that if need be. It serves
// programs outside this module, which cannot import ptxsim.
package main

import (
	"fmt"
	"log"

	"github.com/charrnn/charrnn/backends/internal/ptxsim"
)

func main() {
	log.SetFlags(0)
	dir, err := ptxsim.Build()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dir)
}
