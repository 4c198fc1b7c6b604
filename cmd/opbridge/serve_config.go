package main

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/serve"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// configure fills in f.config from the flags that are not its fields already, and from their files.
func (f *serveFlags) configure(flags *pflag.FlagSet, args []string) error {
	c := &f.config
	for _, step := range []func() error{
		func() error { return checkLackingFlags(flags, c.Note) },
		func() error { return f.chooseModels(flags, args) },
		func() error { return f.choosePorts(flags, args) },
		f.setTimes, f.setLimits, f.setSession, f.readFiles,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (f *serveFlags) chooseModels(flags *pflag.FlagSet, args []string) error {
	c := &f.config
	switch c.Model.Path, c.IsBasePath = f.basePath, f.basePath != ""; {
	case len(args) > 0 && (f.basePath != "" || c.ModelsFile != ""):
		return usagef("%q is taken for MODEL, but a flag names the models too: give one or the other, and write a flag's value after =", args[0])
	case len(args) > 0:
		c.Model.Path = args[0]
	case c.ModelsFile == "" && f.basePath == "":
		return usagef("give MODEL, --model_base_path or --model_config_file")
	case c.ModelsFile != "" && (f.basePath != "" || flags.Changed("model_name")):
		c.Note("--model_name and --model_base_path", "--model_config_file lists the models")
	}
	return nil
}

func (f *serveFlags) choosePorts(flags *pflag.FlagSet, args []string) error {
	c := &f.config
	// REST has no SSL, so with SSL on it stays off unless the user gives its port.
	if len(args) > 0 && f.sslFile == "" && !flags.Changed("rest_api_port") {
		c.RESTPort = 8501
	}
	switch c.Host = strings.Trim(c.Host, "[]"); {
	case c.Host == "":
		return usagef("--host is empty: give an address, or 0.0.0.0 for all of them")
	case min(c.GRPCPort, c.RESTPort) < 0 || max(c.GRPCPort, c.RESTPort) > math.MaxUint16:
		return usagef("--port and --rest_api_port must be from 1 to 65535, or 0 for off")
	case c.GRPCPort == 0 && c.RESTPort == 0 && c.GRPCSocket == "":
		return usagef("there is nothing to listen on: give --port, --rest_api_port or --grpc_socket_path")
	case c.GRPCPort == c.RESTPort && c.GRPCPort != 0:
		return usagef("gRPC and REST both have port %d: give --port and --rest_api_port different ones", c.GRPCPort)
	}
	return nil
}

// setTimes turns TensorFlow Serving's zeros, which mean never, into package serving's negatives.
func (f *serveFlags) setTimes() error {
	if f.pollSeconds < 0 || f.configPollSeconds < 0 || f.retries < 0 || f.clientTimeoutMS <= 0 {
		return usagef("the flags for polling and --max_num_load_retries cannot be negative, and --client_timeout_in_ms must be positive")
	}
	const never = math.MaxInt32 * time.Second
	c := &f.config
	c.ModelsPoll, c.Serving.Poll = time.Duration(f.configPollSeconds)*time.Second, cmp.Or(time.Duration(f.pollSeconds)*time.Second, -1)
	c.Serving.Retries, c.Serving.RetryWait = cmp.Or(f.retries, -1), time.Duration(min(max(f.retryMicros, 1), never.Microseconds()))*time.Microsecond
	c.Protocol.RESTTimeout = cmp.Or(time.Duration(max(f.restTimeoutMS, 0))*time.Millisecond, never)
	c.Protocol.ClientTimeout = time.Duration(f.clientTimeoutMS) * time.Millisecond
	return nil
}

func (f *serveFlags) setLimits() error {
	c := &f.config
	if c.Protocol.MaxRequestBytes <= 0 || c.Protocol.MaxInFlightBytes < 0 {
		return usagef("--max_request_bytes and --max_in_flight_bytes must be positive")
	}
	for argument := range strings.SplitSeq(f.channelArguments, ",") {
		key, text, _ := strings.Cut(strings.TrimSpace(argument), "=")
		value, err := strconv.ParseInt(text, 10, 32)
		switch {
		case key == "":
		case key != "grpc.max_connection_age_ms" && key != "grpc.max_receive_message_length":
			c.Note("--grpc_channel_arguments "+key, "it is for gRPC's C++ server")
		case err != nil:
			return usagef("--grpc_channel_arguments has %s, whose value is no 32-bit integer", argument)
		case key == "grpc.max_connection_age_ms":
			c.ConnectionAge = time.Duration(value) * time.Millisecond
		case value <= 0: // gRPC's spelling of no limit
			c.Protocol.MaxRequestBytes = math.MaxInt32
		case value >= c.Protocol.MaxRequestBytes:
			c.Protocol.MaxRequestBytes = value
		default:
			c.Note("--grpc_channel_arguments "+key, "one limit holds for gRPC and REST, so lower it with --max_request_bytes")
		}
	}
	return nil
}

func (f *serveFlags) setSession() (err error) {
	c := &f.config
	if f.interOp < 0 {
		f.interOp = 0
		c.Note("a negative --tensorflow_inter_op_parallelism", "each model has threads of its own")
	}
	switch {
	case f.parallelism != 0 && (f.intraOp != 0 || f.interOp != 0):
		return usagef("give --tensorflow_session_parallelism, or the two flags that it sets, but not both")
	case min(f.parallelism, f.intraOp) < 0 || max(f.parallelism, f.intraOp, f.interOp) > capi.MaxThreads:
		return usagef("a flag for parallelism must be 0 for automatic, or up to %d", capi.MaxThreads)
	case !(f.gpuFraction >= 0):
		return usagef("--per_process_gpu_memory_fraction cannot be negative")
	}
	opts := &c.Serving.Inference
	opts.Threads, opts.InterOpThreads, opts.SkipWarmUp = cmp.Or(f.intraOp, f.parallelism), cmp.Or(f.interOp, f.parallelism), !f.warmUp
	c.Serving.Tags = f.tags
	if opts.Loader, err = f.options(); err != nil {
		return err
	}
	if opts.Loader = append(opts.Loader, loader.WithLogger(c.Logger)); f.optimize {
		opts.Loader = append(opts.Loader, savedmodel.WithOptimization())
	}
	if f.gpuFraction > 0 {
		opts.Config, err = proto.Marshal(&tfpb.ConfigProto{GpuOptions: &tfpb.GPUOptions{PerProcessGpuMemoryFraction: f.gpuFraction}})
	}
	return err
}

func (f *serveFlags) readFiles() (err error) {
	c := &f.config
	if f.batching {
		err = c.ReadBatching(f.batchingFile)
	} else if f.batchingFile != "" {
		err = usagef("--batching_parameters_file needs --enable_batching")
	}
	if c.MetricsPath = serve.DefaultMetricsPath; err == nil && f.monitoringFile != "" {
		err = c.ReadMonitoring(f.monitoringFile)
	}
	if err == nil && f.sslFile != "" {
		err = c.ReadSSL(f.sslFile)
	}
	return err
}
