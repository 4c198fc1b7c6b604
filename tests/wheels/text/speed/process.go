package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/opbridge-go/opbridge/savedmodel"
)

// contender says whose tokenizer a worker runs.
type contender string

const (
	ours        contender = "opbridge"
	vendor      contender = "tensorflow-text"
	huggingFace contender = "tokenizers"
)

// request asks a worker to tokenize texts again and again. With none, it asks
// for a load of the model, as far as the first answer.
type request struct {
	Texts    []string
	Callers  int
	Duration time.Duration
}

type reply struct {
	// Time is the median of one caller's calls, or the elapsed time over the calls of several.
	Time time.Duration
	// IDs is a checksum of the result.
	IDs uint32
}

// worker is a contender's process. It reads requests and writes replies, a line of JSON each.
type worker struct {
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	replies *json.Decoder
}

func (m machine) start(c contender, t tokenizer) *worker {
	dir := filepath.Join(m.models, t.folder)
	model := filepath.Join(dir, "model")
	if c == ours && t.optimized {
		model = must(savedmodel.Optimize(context.Background(), model, filepath.Join(m.cache, t.folder))).Dir
	}
	cmd := exec.Command(must(os.Executable()), "-worker", string(c), model)
	switch c {
	case vendor:
		for _, library := range t.libraries {
			cmd.Args = append(cmd.Args, filepath.Join(m.libraries, library+".so"))
		}
	case huggingFace:
		cmd = exec.Command(m.python, "tests/wheels/text/speed/worker.py", filepath.Join(dir, "tokenizer.json"))
	}
	cmd.Env = append(os.Environ(), "OPBRIDGE_TF="+m.runtime, "LD_LIBRARY_PATH=", "XDG_CACHE_HOME="+m.cache,
		"OPBRIDGE_LIBRARY_PATH="+must(filepath.Abs("build")), "TF_CPP_MIN_LOG_LEVEL=2", "TF_ENABLE_ONEDNN_OPTS=0")
	cmd.Stderr = os.Stderr
	w := &worker{cmd, must(cmd.StdinPipe()), json.NewDecoder(must(cmd.StdoutPipe()))}
	must(0, cmd.Start())
	return w
}

func (w *worker) ask(r request) (answer reply) {
	must(0, json.NewEncoder(w.stdin).Encode(r))
	must(0, w.replies.Decode(&answer))
	return answer
}

func (w *worker) stop() {
	must(0, w.stdin.Close())
	must(0, w.cmd.Wait())
}
