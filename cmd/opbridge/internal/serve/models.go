package serve

import (
	"context"
	"errors"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/serving"
	"github.com/opbridge-go/opbridge/serving/tfserving"
)

// open loads the models. It fails if a model has no good version, unless its folder may still receive one.
func (c *Config) open(ctx context.Context) (models *serving.Set, listed []serving.Model, err error) {
	if listed = []serving.Model{c.Model}; c.ModelsFile != "" {
		if listed, err = tfserving.ReadModels(c.ModelsFile); err != nil {
			return nil, nil, err
		}
	}
	if models, err = serving.Open(ctx, &c.Serving, listed...); err != nil || models.Ready() {
		return models, listed, err
	}
	if c.Serving.Poll > 0 && (c.ModelsFile != "" || c.mayGetVersions()) {
		return models, listed, nil
	}
	for _, model := range listed {
		statuses, problem := models.Status(serving.Ref{Name: model.Name})
		if !slices.ContainsFunc(statuses, func(s serving.Status) bool { return s.State == serving.Available }) {
			for _, status := range statuses {
				problem = errors.Join(problem, status.Err)
			}
		}
		err = errors.Join(err, problem)
	}
	return models, listed, err
}

// mayGetVersions reports whether the model's path is a folder of versions, though it may have none yet.
func (c *Config) mayGetVersions() bool {
	entries, err := os.ReadDir(c.Model.Path)
	for _, entry := range entries {
		if _, numbered := modelfile.VersionOf(entry.Name()); numbered {
			return true
		}
	}
	return err == nil && modelfile.In(c.Model.Path) == "" && (c.IsBasePath || len(entries) == 0)
}

// follow polls the config file, and applies each change. A file that cannot be read, or is refused, changes nothing.
func (c *Config) follow(ctx context.Context, models *serving.Set, applied []serving.Model) {
	ticker := time.NewTicker(c.ModelsPoll)
	defer ticker.Stop()
	for told := ""; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		listed, err := tfserving.ReadModels(c.ModelsFile)
		if err == nil && !reflect.DeepEqual(listed, applied) {
			if err = models.Configure(listed...); err == nil {
				applied = listed
				c.Logger.Info("opbridge: the config has changed", "path", c.ModelsFile, "models", len(listed))
			}
		}
		if err == nil {
			told = ""
		} else if told != err.Error() {
			told = err.Error()
			c.Logger.Error("opbridge: the last good config stays in force", "error", told)
		}
	}
}
