package tfserving

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
	"github.com/opbridge-go/opbridge/serving"
)

// ReadModels reads a file for TensorFlow Serving's --model_config_file. A relative base_path starts at the file's folder.
func ReadModels(path string) ([]serving.Model, error) {
	config := &servingpb.ModelServerConfig{}
	if err := servingpb.ReadFile(path, config); err != nil {
		return nil, err
	}
	models, err := modelsOf(config, filepath.Dir(path))
	if err != nil {
		return nil, escape.Errorf("%s: %w", path, err)
	}
	return models, nil
}

func modelsOf(config *servingpb.ModelServerConfig, dir string) ([]serving.Model, error) {
	if config.GetCustomModelConfig() != nil {
		return nil, errors.New("custom_model_config is not supported: list the models in model_config_list")
	} else if config.GetModelConfigList() == nil { // as when the file is being written
		return nil, errors.New(`it has no model_config_list: write model_config_list { config { name: "NAME" base_path: "PATH" } }`)
	}
	var models []serving.Model
	for _, c := range config.GetModelConfigList().GetConfig() {
		if err := checkModel(c); err != nil {
			return nil, fmt.Errorf("model %.80q: %w", c.GetName(), err)
		}
		policy, path := c.GetModelVersionPolicy(), c.GetBasePath()
		if path != "" && !filepath.IsAbs(path) && !strings.Contains(path, "://") {
			path = filepath.Join(dir, path)
		}
		models = append(models, serving.Model{
			Name: c.GetName(), Path: path, Labels: c.GetVersionLabels(),
			Latest: int(policy.GetLatest().GetNumVersions()), All: policy.GetAll() != nil, Specific: policy.GetSpecific().GetVersions(),
		})
	}
	return models, nil
}

func checkModel(c *servingpb.ModelConfig) error {
	switch specific := c.GetModelVersionPolicy().GetSpecific(); {
	case c.GetModelPlatform() != "" && c.GetModelPlatform() != "tensorflow":
		return fmt.Errorf(`its model_platform %.80q is not supported: only "tensorflow" is`, c.GetModelPlatform())
	case c.GetModelType() > servingpb.ModelConfig_TENSORFLOW:
		return errors.New("its model_type is not supported: only TENSORFLOW is")
	case c.GetLoggingConfig().GetSamplingConfig().GetSamplingRate() > 0:
		return errors.New("logging_config is not supported, so its requests would go unlogged: remove it, and log them at a proxy")
	case specific != nil && len(specific.GetVersions()) == 0:
		return errors.New("its policy is specific, but lists no version: add versions: NUMBER")
	}
	return nil
}
