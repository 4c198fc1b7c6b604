package prepare

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/model/ydf"
)

func assetsOf(files *snapshot.View) fs.FS { return os.DirFS(files.Path("assets")) }

// checkForests reads a graph's decision forests. It returns what is wrong with one, or else why only a package can run one.
func checkForests(ctx context.Context, files *snapshot.View, g *graph.Graph) (damage *abi.Warning, unknown string, err error) {
	switch err = ydf.Check(ctx, g, assetsOf(files)); {
	case errors.As(err, &ydf.UnknownError{}):
		return nil, err.Error(), nil
	case errors.As(err, &ydf.DamageError{}):
		return damagedFile(err), "", nil
	}
	return nil, "", err
}
