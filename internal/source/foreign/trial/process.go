package trial

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"time"

	"github.com/opbridge-go/opbridge/internal/sys/child"
)

// startLimit is the least time that a child gets to load TensorFlow itself,
// which can mean reading a gigabyte from a cold disk.
const startLimit = time.Minute

// ErrNoChild means that no trial could be held. It says nothing about the library.
var ErrNoChild = errors.New("the trial process could not start")

// failure describes how a child died or hung while it loaded a library.
type failure struct {
	cause string
	// certain is false if a second try might succeed.
	certain bool
}

// outcome is a step's answer, or how it failed.
type outcome struct {
	answer
	failed *failure
}

// run takes steps, in order, in one child. It returns an outcome for each, up to and including any step that ends the child.
func (t *Trials) run(ctx context.Context, steps []step) (outcomes []outcome, err error) {
	c, err := t.start(steps)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoChild, err)
	}
	defer c.stop()

	if ready := c.next(ctx, max(startLimit, t.Timeout)); ready.failed != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w: %s: %s", ErrNoChild, c.cmd.Path, ready.failed.cause))
	}
	for range steps {
		last := c.next(ctx, t.Timeout)
		outcomes = append(outcomes, last)
		if last.failed != nil && !last.Unlinked {
			break
		}
	}
	return outcomes, ctx.Err()
}

// running is a trial under way.
type running struct {
	*child.Process
	cmd     *exec.Cmd
	pipe    *os.File
	answers chan answer
	output  *child.Excerpt
}

func (t *Trials) start(steps []step) (*running, error) {
	// A file that has been deleted or replaced since it was loaded is passed to the child as an open descriptor.
	var gone []*os.File
	for _, step := range steps {
		for i := range step {
			file := heldIfGone(string(step[i].Path))
			if file == nil {
				continue
			}
			if !slices.Contains(gone, file) {
				gone = append(gone, file)
			}
			step[i].Path = fmt.Append(nil, byDescriptor, answerFD+1+slices.Index(gone, file))
		}
	}
	input, err := json.Marshal(request{Runtime: []byte(t.Runtime.Path), Version: t.Runtime.Version, Steps: steps})
	if err != nil {
		return nil, err
	}
	if t.Command == "" && isSharedObject() {
		return nil, errors.New("this Go code is a library in another program, which cannot be run again")
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	c := &running{
		// /proc/self/exe works even if the file has been replaced since.
		cmd:  exec.Command(cmp.Or(t.Command, "/proc/self/exe")),
		pipe: reader, answers: make(chan answer, len(steps)+2), output: &child.Excerpt{},
	}
	c.cmd.Env = childEnvironment()
	c.cmd.Stdin, c.cmd.Stderr, c.cmd.ExtraFiles = bytes.NewReader(input), c.output, append([]*os.File{writer}, gone...)
	c.Process, err = child.Start(c.cmd, child.Group)
	if err != nil {
		reader.Close()
		return nil, err
	}
	go func() {
		defer close(c.answers)
		decoder := json.NewDecoder(reader)
		for range cap(c.answers) {
			var reply answer
			if decoder.Decode(&reply) != nil {
				return
			}
			c.answers <- reply
		}
	}()
	go func() {
		<-c.Ended()
		// Something that the library forked may still hold the pipe.
		_ = reader.SetReadDeadline(time.Now().Add(time.Second))
	}()
	return c, nil
}

func isSharedObject() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && slices.Contains([]string{"c-shared", "c-archive", "plugin"}, s.Value)
	})
}

// next waits for one answer.
func (c *running) next(ctx context.Context, limit time.Duration) outcome {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	select {
	case reply, ok := <-c.answers:
		if ok && reply.Error != "" {
			return outcome{reply, &failure{cause: reply.Error}}
		}
		if ok {
			return outcome{answer: reply}
		}
		select {
		case <-c.Ended():
			cause, certain := child.Explain(c.cmd.ProcessState, c.output.String())
			return outcome{failed: &failure{cause, certain}}
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	return outcome{failed: &failure{cause: fmt.Sprintf("it hung: it had not finished after %s", limit)}}
}

// stop kills the child and whatever it started.
func (c *running) stop() {
	c.Stop()
	c.pipe.Close()
}
