package abi_test

import (
	"fmt"
	"log"

	"github.com/opbridge-go/opbridge/abi"
)

func ExampleRelease() {
	tf, err := abi.ParseVersion("2.19.1")
	if err != nil {
		log.Fatal(err)
	}
	origin := abi.OriginOf("CaseFoldUTF8")
	release, err := abi.Release(origin.Package, tf)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(origin.Package + release)
	// Output: tensorflow-text==2.19.*
}
