package servingpb

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/sys/escape"
)

// maxFile is far more than a config takes. It keeps a model's weights, given by mistake, out of memory.
const maxFile = 16 << 20

// ReadFile reads a config file, which is in protobuf's text format.
func ReadFile(path string, config proto.Message) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the config: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFile+1))
	if err != nil {
		return fmt.Errorf("cannot read the config: %w", err)
	} else if len(text) > maxFile {
		return escape.Errorf("%s has over %d MiB, which no config has", path, maxFile>>20)
	}
	if err := prototext.Unmarshal(text, config); err != nil {
		return escape.Errorf("%s is no %s in protobuf's text format, or has a setting that opbridge lacks: %w",
			path, config.ProtoReflect().Descriptor().Name(), err)
	}
	return nil
}
