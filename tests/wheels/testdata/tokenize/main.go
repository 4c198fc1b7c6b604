// Command tokenize runs what bert_tokenizer.py wrote to a folder, with the libraries in another.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"strings"

	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	tf "github.com/wamuir/graft/tensorflow"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	model := must(savedmodel.Prepare(context.Background(), os.Args[1]+"/model", loader.WithLibraries(os.Args[2])))
	loaded := must(tf.LoadSavedModel(model.Dir, model.Tags, nil))
	output := func(t savedmodel.Tensor) tf.Output {
		return loaded.Graph.Operation(strings.TrimSuffix(t.Name, ":0")).Output(0)
	}
	var sentences []string
	must(0, json.Unmarshal(must(os.ReadFile(os.Args[1]+"/sentences.json")), &sentences))
	signature := model.Signatures["serving_default"]
	feeds := map[tf.Output]*tf.Tensor{output(signature.Inputs["sentences"]): must(tf.NewTensor(sentences))}
	ids := must(loaded.Session.Run(feeds, []tf.Output{output(signature.Outputs["ids"])}, nil))
	must(0, json.NewEncoder(os.Stdout).Encode(ids[0].Value()))
}
