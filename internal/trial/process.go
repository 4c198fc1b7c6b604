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
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"
)

// startLimit is the least time that a child gets to load TensorFlow itself,
// which can mean reading a gigabyte from a cold disk.
const startLimit = time.Minute

// ErrNoChild means that no trial could be held. It says nothing about the library.
var ErrNoChild = errors.New("the trial process could not start")

// failure is how a child ended while it loaded a library.
type failure struct {
	cause string
	// certain is false if a second try might go otherwise.
	certain bool
}

// run loads libraries, in order, in one child. It returns the parts of those
// that loaded, and how the next one failed, if one did.
func (t *Trials) run(ctx context.Context, subjects []*Subject) ([][]Part, *failure, error) {
	// The child dies with the thread that started it, so that thread must stay.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	child, err := t.start(subjects)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrNoChild, err)
	}
	defer child.stop()

	limit := max(startLimit, t.Timeout)
	if _, failed := child.next(ctx, limit); failed != nil {
		return nil, nil, cmp.Or(ctx.Err(), fmt.Errorf("%w: %s: %s", ErrNoChild, child.cmd.Path, failed.cause))
	}
	var loaded [][]Part
	for range subjects {
		parts, failed := child.next(ctx, t.Timeout)
		if failed != nil {
			return loaded, failed, ctx.Err()
		}
		loaded = append(loaded, parts)
	}
	return loaded, nil, nil
}

type child struct {
	cmd     *exec.Cmd
	pipe    *os.File
	answers chan answer
	output  *excerpt
	// ended is closed once the process has been waited for.
	ended chan struct{}
}

func (t *Trials) start(subjects []*Subject) (*child, error) {
	req := request{Runtime: []byte(t.Runtime.Path), Version: t.Runtime.Version}
	for _, subject := range subjects {
		var files [][]byte
		for _, file := range subject.Files {
			files = append(files, []byte(file.Path))
		}
		req.Libraries = append(req.Libraries, files)
	}
	input, err := json.Marshal(req)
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
	c := &child{
		// /proc/self/exe works even if the file has been replaced since.
		cmd:  exec.Command(cmp.Or(t.Command, "/proc/self/exe")),
		pipe: reader, answers: make(chan answer, len(subjects)+2), output: &excerpt{}, ended: make(chan struct{}),
	}
	c.cmd.Env = append(os.Environ(), childVariable+"="+protocolVersion, "TF_CPP_MIN_LOG_LEVEL=2", "GOTRACEBACK=single")
	c.cmd.Stdin, c.cmd.Stderr, c.cmd.ExtraFiles = bytes.NewReader(input), c.output, []*os.File{writer}
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	c.cmd.WaitDelay = time.Second
	if err := c.cmd.Start(); err != nil {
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
		_ = c.cmd.Wait() // the outcome is in ProcessState
		// Something that the library forked may still hold the pipe.
		_ = reader.SetReadDeadline(time.Now().Add(time.Second))
		close(c.ended)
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
func (c *child) next(ctx context.Context, limit time.Duration) ([]Part, *failure) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	select {
	case reply, ok := <-c.answers:
		if ok && reply.Error != "" {
			return nil, &failure{cause: reply.Error}
		}
		if ok {
			return reply.Parts, nil
		}
		select {
		case <-c.ended:
			return nil, explain(c.cmd.ProcessState, c.output.String())
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	return nil, &failure{cause: fmt.Sprintf("it hung: it had not finished after %s", limit)}
}

// stop kills the child and whatever it started.
func (c *child) stop() {
	_ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL) // it may be gone
	_ = c.cmd.Process.Kill()                              // in case it left its group
	<-c.ended
	c.pipe.Close()
}
