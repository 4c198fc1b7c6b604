package main

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// lackingFlags are TensorFlow Serving's flags that this server does not implement. They are accepted and ignored, so that
// a deployment can keep its command line, except for those that it would be wrong to ignore.
var lackingFlags = []struct {
	// names holds flag names, separated by spaces. The name of a bool flag ends in a question mark.
	names   string
	matters bool
	why     string
}{
	{"use_alts_credentials?", true, "give --ssl_config_file, or secure the port with a proxy"},
	{"platform_config_file tensorflow_session_config_file", true, "give the flags for batching, parallelism and GPU memory in its place"},
	{"prefer_tflite_model? use_tflite_model?", true, "only saved_model.pb is served, so remove the flag"},
	{"mixed_precision", true, "export the model in the precision that it should run in"},
	{"enable_per_model_batching_parameters?", true, "give one --batching_parameters_file for all the models"},

	{"rest_api_num_threads grpc_max_threads thread_pool_factory_config_file", false, "requests need no pool of threads"},
	{"num_load_threads num_unload_threads", false, "models load side by side, one for each core"},
	{"num_request_iterations_for_warmup", false, "each warm-up request runs once"},
	{"allow_version_labels_for_unavailable_models?", false, "a label keeps its old version until its new one is ready"},
	{"enable_signature_method_name_check?", false, "a signature's inputs and outputs decide what it can answer"},
	{"enable_grpc_healthcheck_service?", false, "the health service is always on"},
	{"enforce_session_run_timeout?", false, "a call's deadline always holds"},
	{"xla_cpu_compilation_enabled? xla_gpu_compilation_enabled?", false, "a model that asks for XLA always gets it"},
	{"enable_profiler?", false, "there is no profiler service"},
	{"flush_filesystem_caches? remove_unused_fields_from_bundle_metagraph?", false, "there is nothing of the kind to free"},
	{"num_tflite_pools num_tflite_interpreters_per_pool skip_initialize_tpu?", false, "TFLite and TPUs are not used"},
}

func addLackingFlags(flags *pflag.FlagSet) {
	for _, group := range lackingFlags {
		for spelling := range strings.FieldsSeq(group.names) {
			name, isBool := strings.CutSuffix(spelling, "?")
			if isBool {
				flags.Bool(name, false, group.why)
			} else {
				flags.String(name, "", group.why)
			}
			flags.Lookup(name).Hidden = true
		}
	}
}

func checkLackingFlags(flags *pflag.FlagSet, note func(setting, why string)) error {
	for _, group := range lackingFlags {
		for spelling := range strings.FieldsSeq(group.names) {
			switch flag := flags.Lookup(strings.TrimSuffix(spelling, "?")); {
			case !flag.Changed:
			case !group.matters:
				note("--"+flag.Name, group.why)
			case !slices.Contains([]string{"", "false"}, flag.Value.String()):
				return usagef("--%s is not supported: %s", flag.Name, group.why)
			}
		}
	}
	return nil
}
