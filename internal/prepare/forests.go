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
	"github.com/opbridge-go/opbridge/internal/plan"
)

func assetsOf(files *snapshot.View) fs.FS { return os.DirFS(files.Path("assets")) }

// checkForests reads a graph's decision forests. It returns damage if one is damaged. If one is of a kind that only the
// vendor's package can run, unknown says why.
func checkForests(ctx context.Context, files *snapshot.View, g *graph.Graph) (damage *abi.Warning, unknown string, err error) {
	switch err = ydf.Check(ctx, g, assetsOf(files)); {
	case errors.As(err, &ydf.UnknownError{}):
		return nil, err.Error(), nil
	case errors.As(err, &ydf.DamageError{}):
		return damagedFile(err), "", nil
	}
	return nil, "", err
}

func (s *Source) surveyForests(ctx context.Context, files *snapshot.View, g *graph.Graph) error {
	damage, unknown, err := checkForests(ctx, files, g)
	if s.Survey.UnknownForest = unknown; damage != nil {
		s.Survey.Flaws = append(s.Survey.Flaws, plan.Flaw{Warning: *damage})
	}
	return err
}
