package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/serve"
)

func init() { subcommands = append(subcommands, serveCommand) }

type serveFlags struct {
	loaderFlags
	config serve.Config

	basePath, batchingFile, monitoringFile, sslFile, channelArguments string
	batching, warmUp, optimize                                        bool
	parallelism, intraOp, interOp                                     int
	pollSeconds, configPollSeconds, restTimeoutMS, clientTimeoutMS    int32
	retries                                                           int
	retryMicros                                                       int64
	gpuFraction                                                       float64
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve [MODEL]",
		Short: "Serve models to TensorFlow Serving's gRPC and REST clients",
		Long: `Serve models with TensorFlow Serving's protocol, flags and config files.

MODEL is a folder of numbered versions or one SavedModel, or a link to either.
It is served on port 8500 for gRPC and 8501 for REST. With --model_base_path or
--model_config_file in its place, REST is off until --rest_api_port is given.

A new version takes calls once it is loaded and warmed up, and one that fails
displaces nothing. SIGTERM finishes the requests in flight. The server has no
authentication but --ssl_config_file's, and listens on loopback unless --host
says otherwise.`,
		Example: `  opbridge serve model
  curl -d '{"instances": [[-2, 0, 1]]}' localhost:8501/v1/models/default:predict

  opbridge serve --host=0.0.0.0 --rest_api_port=8501 --model_config_file=models.config`,
		Args:    cobra.MaximumNArgs(1),
		Version: version(),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
				f.config.Logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
			}
			if err := f.configure(cmd.Flags(), args); err != nil {
				return err
			}
			return serve.Run(cmd.Context(), f.config)
		},
	}
	f.addTo(cmd)
	flags, c := cmd.Flags(), &f.config
	flags.BoolVar(&f.optimize, "optimize", false, "fuse each model's ops as it loads, as opbridge optimize does")
	flags.StringVar(&c.Host, "host", "127.0.0.1", "listen on `ADDRESS`; 0.0.0.0 is all of them")
	flags.Int64Var(&c.Protocol.MaxRequestBytes, "max_request_bytes", 64<<20, "refuse a request of over `BYTES`, as sent or decompressed, or with tensors of four times that")
	flags.Int64Var(&c.Protocol.MaxInFlightBytes, "max_in_flight_bytes", 0, "let all requests, tensors and replies take `BYTES` together (default: a quarter of the memory, up to 1 GiB)")
	flags.Int32Var(&f.clientTimeoutMS, "client_timeout_in_ms", 30000, "give a client `MS` to send a request, and again to read its reply")
	flags.BoolVar(&c.Protocol.AllowReload, "allow_reload_config", false, "answer HandleReloadConfigRequest, with which any client can load any path")

	// These flags have TensorFlow Serving's names.
	flags.IntVar(&c.GRPCPort, "port", 8500, "answer gRPC on `PORT`; 0 is off")
	flags.StringVar(&c.GRPCSocket, "grpc_socket_path", "", "also answer gRPC on the UNIX socket at `PATH`")
	flags.StringVar(&f.channelArguments, "grpc_channel_arguments", "", "take grpc.max_connection_age_ms and grpc.max_receive_message_length from a `LIST` of KEY=VALUE")
	flags.StringVar(&f.sslFile, "ssl_config_file", "", "secure gRPC with the SSLConfig in `FILE`")
	flags.BoolVar(&c.Protocol.TensorContent, "enable_serialization_as_tensor_content", false, "put a gRPC reply's numbers in tensor_content")
	flags.IntVar(&c.RESTPort, "rest_api_port", 0, "answer REST, health checks and metrics on `PORT`; 0 is off (default: 8501 with MODEL and no SSL)")
	flags.Int32Var(&f.restTimeoutMS, "rest_api_timeout_in_ms", 30000, "give a REST call `MS`; 0 is no limit")
	flags.BoolVar(&c.Protocol.AllowCORS, "rest_api_enable_cors_support", false, "let any web page make REST calls")
	flags.StringVar(&f.monitoringFile, "monitoring_config_file", "", "move the metrics from "+serve.DefaultMetricsPath+", or turn them off, as `FILE` says")
	flags.StringVar(&c.Model.Name, "model_name", "default", "call the model `NAME`")
	flags.StringVar(&f.basePath, "model_base_path", "", "serve the model at `PATH`")
	flags.StringVar(&c.ModelsFile, "model_config_file", "", "serve the models that `FILE` lists")
	flags.Int32Var(&f.configPollSeconds, "model_config_file_poll_wait_seconds", 0, "read that file again every so many `SECONDS`; 0 is never")
	flags.Int32Var(&f.pollSeconds, "file_system_poll_wait_seconds", 1, "look for new versions every so many `SECONDS`; 0 is only at the start")
	flags.IntVar(&f.retries, "max_num_load_retries", 5, "try a failed version `N` more times, besides whenever its files change")
	flags.Int64Var(&f.retryMicros, "load_retry_interval_micros", 60e6, "wait `MICROS` before each of those")
	flags.StringSliceVar(&f.tags, "saved_model_tags", nil, "take the graph with these `TAGS`, as --tags does")
	flags.BoolVar(&f.warmUp, "enable_model_warmup", true, "warm each version up before it takes calls")
	flags.BoolVar(&f.batching, "enable_batching", false, "join the calls that wait for a model")
	flags.StringVar(&f.batchingFile, "batching_parameters_file", "", "take the BatchingParameters in `FILE`")
	flags.IntVar(&f.intraOp, "tensorflow_intra_op_parallelism", 0, "let one op use `N` threads (default: one for each core)")
	flags.IntVar(&f.interOp, "tensorflow_inter_op_parallelism", 0, "give each model `N` threads to run ops side by side (default: one for each core)")
	flags.IntVar(&f.parallelism, "tensorflow_session_parallelism", 0, "set both of those to `N`")
	flags.Float64Var(&f.gpuFraction, "per_process_gpu_memory_fraction", 0, "take this `FRACTION` of each GPU's memory")
	addLackingFlags(flags)
	return cmd
}
