package tfserving

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/serving"
)

func read(t *testing.T, text string) ([]serving.Model, error) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("etc", 0o755))
	require.NoError(t, os.WriteFile("etc/models.config", []byte(text), 0o644))
	return ReadModels("etc/models.config")
}

func TestAConfigAsPeopleWriteIt(t *testing.T) {
	const text = `# Ours.
model_config_list: {
  config: { name: 'a', base_path: '/models/a', model_platform: 'tensorflow' },
  config { name: "b" base_path: "b" model_type: TENSORFLOW model_version_policy: { all: {} } }
  config { name: "c" base_path: "file:///c" model_version_policy { latest { num_versions: 2 } } logging_config {} }
  config {
    name: "d"
    base_path: "/d/"
    model_version_policy { specific { versions: 42 versions: [43] } }
    version_labels { key: "stable" value: 42 }
  }
}`
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"} {
		models, err := read(t, saved)
		require.NoError(t, err)
		require.Equal(t, []serving.Model{
			{Name: "a", Path: "/models/a"}, {Name: "b", Path: filepath.Join("etc", "b"), All: true}, {Name: "c", Path: "file:///c", Latest: 2},
			{Name: "d", Path: "/d/", Specific: []int64{42, 43}, Labels: map[string]int64{"stable": 42}},
		}, models)
	}
}

func TestAConfigThatCannotBeMetIsRefusedByName(t *testing.T) {
	model := func(more string) string {
		return `model_config_list { config { name: "m" base_path: "/m" ` + more + ` } }`
	}
	for text, want := range map[string]string{
		``:                              "no model_config_list",
		`model_config_list { config {`:  "unexpected EOF",
		`custom_model_config {}`:        "custom_model_config is not supported",
		model(`basepath: "/m"`):         "basepath",
		model(`model_platform: "onnx"`): `model_platform "onnx"`,
		model(`model_version_policy { specific {} }`):                                                 "lists no version",
		model(`logging_config { sampling_config { sampling_rate: 0.1 } }`):                            "logging_config is not supported",
		model(`model_version_policy { specific { versions: 1 } } version_labels {key: "l" value: 2}`): `label "l" names version 2`,
		model(`model_version_policy { specific { versions: -1 } }`):                                   "negative",
		model(`} config { name: "m" base_path: "/n"`):                                                 `two models are named "m"`,
		model(`} config { base_path: "/n"`):                                                           "needs a name",
		model(`} config { name: "n"`):                                                                 "needs a path",
		model(`} config { name: "n" base_path: "hdfs://host/n"`):                                      "hdfs:// paths are not supported",
	} {
		models, err := read(t, text)
		if err == nil {
			_, err = serving.Open(t.Context(), nil, models...)
		}
		require.ErrorContains(t, err, want, text)
	}
}
