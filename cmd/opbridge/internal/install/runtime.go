package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/opbridge-go/opbridge/internal/sys/cache"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

// Before 2.12, a wheel's C API is part of a Python extension.
var (
	tooOld    = regexp.MustCompile(`^([01]|2\.([0-9]|1[01]))(\D|$)`)
	errTooOld = errors.New("wheels of TensorFlow work without Python only from 2.12 on, and only those for Linux; " +
		"for an older one, set OPBRIDGE_TF to a libtensorflow, such as conda-forge's")
)

// Runtime installs TensorFlow as a prefix, with lib/ and include/, and makes it the
// cache's default. Under keepDefault it does that only on a machine with no runtime.
// An exact version that is already installed needs no network, unless one of NVIDIA's libraries in it is damaged.
func (in *Installer) Runtime(ctx context.Context, r Request, keepDefault bool) (Result, error) {
	result, err := in.addRuntime(ctx, r)
	if err != nil {
		return Result{}, err
	}
	return in.offerAsDefault(ctx, result, keepDefault)
}

func (in *Installer) addRuntime(ctx context.Context, r Request) (Result, error) {
	r, err := chooseBuild(r)
	if err != nil {
		return Result{}, err
	}
	work, err := in.begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer work.end()

	result := in.runtimeResult(r.Package, r.exactVersion(), r.bringsCUDA())
	if isInstalled(result.Dir) {
		err = linkCUDA(result.Dir) // an earlier opbridge made too few links
	} else {
		result, err = in.unpackRuntime(ctx, work, r)
	}
	if err != nil {
		return Result{}, err
	}
	if !r.GPU && in.hasGPU() {
		result.Notes = append(result.Notes, gpuUnusedNote(result.Package))
	}
	return result, nil
}

func isInstalled(prefix string) bool {
	_, err := locate.At(prefix)
	return err == nil && isCUDAIntact(prefix)
}

func (in *Installer) defaultLink() string {
	return filepath.Join(in.cache, cache.Runtimes, locate.DefaultLink)
}

func (in *Installer) offerAsDefault(ctx context.Context, result Result, keepDefault bool) (Result, error) {
	work, err := in.begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer work.end()
	before, _ := locate.Runtimes()
	_, noDefault := locate.At(in.defaultLink())
	if !keepDefault || len(before) == 0 && noDefault != nil {
		if err := work.link(filepath.Base(result.Dir), in.defaultLink()); err != nil {
			return Result{}, err
		}
		result.Notes = append(result.Notes, precedenceNotes(before, result.Dir)...)
	}
	chosen, _ := os.Readlink(in.defaultLink())
	result.Default = chosen == filepath.Base(result.Dir)
	return result, nil
}

// chooseBuild names the package that holds the CPU or the CUDA build.
func chooseBuild(r Request) (Request, error) {
	if tooOld.MatchString(strings.TrimPrefix(r.Specifier, "==")) {
		return r, errTooOld
	}
	base, cpu := strings.CutSuffix(r.Package, "-cpu")
	switch {
	case cpu && r.GPU:
		return r, fmt.Errorf("%s has no GPU support; install %s with --gpu", r.Package, base)
	case r.Wheel == "" && !r.GPU && runtime.GOARCH == "amd64": // Elsewhere there is one build.
		r.Package = base + "-cpu"
	}
	return r, nil
}

func (in *Installer) runtimeResult(name, version string, withCUDA bool) Result {
	folder := name + "-" + version
	if withCUDA {
		folder += "-cuda"
	}
	return Result{Package: name, Version: version, Dir: filepath.Join(in.cache, cache.Runtimes, folder)}
}

func (in *Installer) unpackRuntime(ctx context.Context, work *workspace, r Request) (Result, error) {
	w, err := in.fetch(ctx, work, r)
	if err != nil {
		return Result{}, err
	}
	defer w.close()
	if !w.has("tensorflow/"+locate.WheelLibrary) || !w.has("tensorflow/"+locate.Framework) {
		return Result{}, fmt.Errorf("%s lacks %s: %w", w.file, locate.WheelLibrary, errTooOld)
	}
	if r.GPU && strings.HasSuffix(w.name, "-cpu") {
		return Result{}, fmt.Errorf("%s has no GPU support; leave out --gpu, or take the tensorflow wheel", w.file)
	}
	result := in.runtimeResult(w.name, w.version, r.bringsCUDA())
	// A local wheel may be another build under the same version, so it always replaces.
	if r.Wheel == "" && isInstalled(result.Dir) {
		return result, linkCUDA(result.Dir)
	}

	fmt.Fprintln(in.progress, "Unpacking", w.name, w.version)
	if _, err := w.unpack(ctx, work.product(), placeInPrefix); err != nil {
		return Result{}, err
	}
	lib := filepath.Join(work.product(), "lib")
	if _, err := w.openLibrary(filepath.Join(lib, locate.Framework)); err != nil {
		return Result{}, err
	}
	// The names that Go's bindings link against, and that libtensorflow goes by.
	if err := errors.Join(
		os.Symlink(locate.WheelLibrary, filepath.Join(lib, locate.LinkName(locate.CLibrary))),
		os.Symlink(locate.WheelLibrary, filepath.Join(lib, locate.CLibrary)),
		os.Symlink(locate.Framework, filepath.Join(lib, locate.LinkName(locate.Framework))),
	); err != nil {
		return Result{}, err
	}
	if r.bringsCUDA() {
		result.Notes, err = in.addCUDA(ctx, work, w)
		if err != nil {
			return Result{}, err
		}
	}
	return result, work.publish(result.Dir)
}

// placeInPrefix keeps the libraries one folder deep, as in the wheel, so that their
// search paths, such as $ORIGIN/../nvidia/cudnn/lib, still hold.
func placeInPrefix(member string) string {
	switch {
	case member == "tensorflow/"+locate.WheelLibrary, member == "tensorflow/"+locate.Framework:
		return "lib/" + path.Base(member)
	case strings.HasPrefix(member, "tensorflow/include/"), member == "tensorflow/THIRD_PARTY_NOTICES.txt":
		return strings.TrimPrefix(member, "tensorflow/")
	case isVendored(member), isMetadata(member):
		return member
	}
	return ""
}

// isVendored reports whether a member is a dependency that auditwheel bundled.
func isVendored(member string) bool {
	top, _, _ := strings.Cut(member, "/")
	return strings.HasSuffix(top, ".libs")
}

func gpuUnusedNote(name string) string {
	what := "is a CPU-only build"
	if !strings.HasSuffix(name, "-cpu") {
		what = "was installed without NVIDIA's libraries"
	}
	return fmt.Sprintf("this machine has an NVIDIA GPU, but %s %s; to use the GPU, run `opbridge install tensorflow --gpu`",
		name, what)
}

// precedenceNotes says what a new default in dir does to the choice of runtime.
func precedenceNotes(before []locate.Installation, dir string) []string {
	if len(before) == 0 {
		return nil
	}
	was := before[0]
	if sameFile(was.Library, filepath.Join(dir, "lib", locate.WheelLibrary)) {
		return nil
	}
	if after, _ := locate.Runtimes(); len(after) > 0 && after[0] == was {
		return []string{fmt.Sprintf("%s, from %s, still comes first; to use the new runtime, %s",
			was.Library, was.Source, locate.Unshadow())}
	}
	return []string{fmt.Sprintf("the new runtime now comes before %s, from %s", was.Library, was.Source)}
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
