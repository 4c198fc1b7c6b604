package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/loader"
)

const fixtures = "../../tests/fixtures/"

// TestMain lets the tests start this binary as the service.
func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_SERVICE") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func command(t *testing.T, mode loader.Mode, model string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-listen", "127.0.0.1:0", "-max-bytes", "1000", "-timeout", "3s", model)
	cmd.Env = append(os.Environ(), "BE_THE_SERVICE=1", "OPBRIDGE_MODE="+string(mode),
		"OPBRIDGE_LIBRARY_PATH="+filepath.Dir(os.Getenv("OPBRIDGE_TEST_LIBRARY")))
	return cmd
}

type service struct {
	t       *testing.T
	cmd     *exec.Cmd
	log     *bufio.Scanner
	address string
}

func start(t *testing.T, mode loader.Mode, fixture string) *service {
	s := &service{t: t, cmd: command(t, mode, filepath.Join(fixtures, fixture, "model"))}
	stderr, err := s.cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, s.cmd.Start())
	t.Cleanup(func() { _ = s.cmd.Wait() })
	s.log = bufio.NewScanner(stderr)
	s.address = s.await("listening on ")
	return s
}

// await returns what follows some words in the log.
func (s *service) await(words string) string {
	var seen []string
	for s.log.Scan() {
		if _, rest, found := strings.Cut(s.log.Text(), words); found {
			return rest
		}
		seen = append(seen, s.log.Text())
	}
	s.t.Fatalf("the service ended without %q:\n%s", words, strings.Join(seen, "\n"))
	return ""
}

func (s *service) call(method, path, body string) (int, string) {
	request, err := http.NewRequest(method, "http://"+s.address+path, strings.NewReader(body))
	require.NoError(s.t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(answer)
}

func (s *service) predict(body string) (int, string) {
	return s.call("POST", "/v1/models/default:predict", body)
}

func TestPredictInBothModesAndForms(t *testing.T) {
	for _, mode := range []loader.Mode{loader.Native, loader.Fallback} {
		s := start(t, mode, "mish")
		for body, key := range map[string]string{
			`{"instances": [[-2, 0, 1]]}`:        "predictions",
			`{"instances": [{"x": [-2, 0, 1]}]}`: "predictions",
			`{"inputs": [[-2.0, 0, 1e0]]}`:       "outputs",
			`{"inputs": {"x": [[-2, 0, 1]]}}`:    "outputs",
		} {
			status, text := s.predict(body)
			require.Equal(t, http.StatusOK, status, text)
			var answer map[string][][]float64
			require.NoError(t, json.Unmarshal([]byte(text), &answer))
			require.InDeltaSlice(t, []float64{-0.2525015, 0, 0.8650984}, answer[key][0], 1e-6)
		}

		_, text := s.call("GET", "/opbridge/report", "")
		var report loader.Report
		require.NoError(t, json.Unmarshal([]byte(text), &report))
		mish, _ := report.Op("Addons>Mish")
		require.EqualValues(t, mode, mish.Provider)
	}
}

func TestStringsSignaturesAndSeveralOutputs(t *testing.T) {
	_, text := start(t, loader.Native, "asset_table").predict(
		`{"signature_name": "ids", "instances": ["café", {"b64": "YnJpZGdl"}, {"words": "other"}]}`)
	require.JSONEq(t, `{"predictions": [2, 1, 3]}`, text)

	s := start(t, loader.Native, "tf1_graph")
	_, text = s.predict(`{"inputs": ["apple", "bridge"]}`)
	require.Contains(t, text, `{"outputs":{"count":[2],"y":[[`)
	_, text = s.predict(`{"instances": ["apple"]}`)
	require.Contains(t, text, `{"predictions":[{"count":1,"y":[`)
	_, text = s.predict(`{"instances": ["apple", "bridge"]}`)
	require.Contains(t, text, "no row per instance")
}

func TestBadRequestsAreRefusedAndTheServiceLives(t *testing.T) {
	s := start(t, loader.Native, "control_flow")
	inputs := func(x, steps string) string { return fmt.Sprintf(`{"inputs": {"x": %s, "steps": %s}}`, x, steps) }
	good := inputs("[[1, 2, 3]]", "[1]")
	for body, cause := range map[string]string{
		``:         "unexpected end",
		`{}`:       "give either",
		good + "]": "after top-level value",
		`{"signature_name": "other", "inputs": 1}`: "serving_default",
		`{"inputs": [[1, 2, 3]]}`:                  "input  steps: int32[?]",
		`{"instances": [{"x": 1}, {"y": 1}]}`:      "missing from some",
		inputs("[[1, 2]]", "[1]"):                  "does not fit [?, 3]",
		inputs("[[1, 2, 3], [1]]", "[1]"):          "rows differ",
		inputs(`[[1, "2", 3]]`, "[1]"):             "not of type float32",
		inputs("[[1, null, [3]]]", "[1]"):          "not of type float32",
		inputs("[[1, 2, 3]]", "[1.5]"):             "int32",
		inputs("[[1, 2, 3]]", "[]"):                "out of bounds",
	} {
		status, text := s.predict(body)
		require.Equal(t, http.StatusBadRequest, status, body)
		require.Contains(t, text, cause, body)
	}
	status, _ := s.predict(strings.Repeat(" ", 1000) + good)
	require.Equal(t, http.StatusRequestEntityTooLarge, status)
	for _, path := range []string{"/v1/models/other:predict", "/v1/models/default/versions/12:predict", "/v1/models/default", "/"} {
		status, text := s.call("POST", path, good)
		require.Equal(t, http.StatusNotFound, status)
		require.Contains(t, text, `{"error":"no such model`)
	}
	status, _ = s.predict(good)
	require.Equal(t, http.StatusOK, status)
}

func TestStatusAndMetadata(t *testing.T) {
	s := start(t, loader.Native, "mish")
	for _, base := range []string{"/v1/models/default", "/v1/models/default/versions/1"} {
		_, text := s.call("GET", base, "")
		require.JSONEq(t, `{"model_version_status": [{"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}]}`, text)
		_, text = s.call("GET", base+"/metadata", "")
		const rest = `"dtype": "DT_FLOAT", "tensor_shape": {"dim": [{"size": "-1", "name": ""}, {"size": "3", "name": ""}], "unknown_rank": false}`
		require.JSONEq(t, `{"model_spec": {"name": "default", "signature_name": "", "version": "1"},
			"metadata": {"signature_def": {"signature_def": {"serving_default": {"method_name": "tensorflow/serving/predict",
			"inputs": {"x": {"name": "serving_default_x:0", `+rest+`}}, "outputs": {"y": {"name": "PartitionedCall:0", `+rest+`}}}}}}}`, text)
	}
}

func TestAwkwardSignatures(t *testing.T) {
	s := start(t, loader.Native, "../calls/testdata")
	for _, test := range []struct {
		signature, request string
		status             int
		answer             string
	}{
		{"", `"inputs": {"x": 1}`, 200, `{"outputs":2}`},
		{"", `"inputs": {"x": [[1], [2]], "factor": 3}`, 200, `{"outputs":[[3],[6]]}`},
		{"", `"instances": [{"x": [1, "NaN"]}]`, 200, `{"predictions":[[2,"NaN"]]}`},
		{"zeros", `"inputs": [1, 100000, 100000, 0]`, 400, "over the limit"},
		{"zeros", `"inputs": [3000, 3000]`, 400, "over the limit"},
		{"zeros", `"instances": [2, 0]`, 200, `{"predictions":[[],[]]}`},
		{"text", `"instances": ["hi", {"b64": "/w=="}]`, 200,
			`{"predictions":[{"text":"hi","text_bytes":{"b64":"aGk="}},{"text":{"b64":"/w=="},"text_bytes":{"b64":"/w=="}}]}`},
		{"split", `"inputs": ["a b", "c"]`, 200, `"words":[["a","b"],["c"]]`},
		{"ragged", `"instances": [[1, 2], []]`, 200, `{"predictions":[3,0]}`},
		{"sparse", `"inputs": {"x": {"indices": [[0, 1]], "values": [7], "dense_shape": [1, 2]}}`, 200, `{"outputs":[[0,7]]}`},
		{"count", `"inputs": 9000000000000000000`, 504, `{"error":"context deadline exceeded"}`},
		{"count", `"inputs": 3`, 200, `{"outputs":3}`},
	} {
		status, text := s.predict(fmt.Sprintf(`{"signature_name": %q, %s}`, test.signature, test.request))
		require.Equal(t, test.status, status, text)
		require.Contains(t, text, test.answer)
	}
}

func TestItRefusesToStartWithoutAnOp(t *testing.T) {
	model := t.TempDir()
	require.NoError(t, os.CopyFS(model, os.DirFS(fixtures+"control_flow/model")))
	graph, err := os.ReadFile(model + "/saved_model.pb")
	require.NoError(t, err)
	graph = bytes.ReplaceAll(graph, []byte("Addons>Mish"), []byte("Nobody>Mish"))
	require.NoError(t, os.WriteFile(model+"/saved_model.pb", graph, 0o644))

	output, err := command(t, loader.Auto, model).CombinedOutput()
	require.EqualError(t, err, "exit status 1")
	require.Contains(t, string(output), "Nobody>Mish")
	require.NotContains(t, string(output), "listening")
}

func TestShutdownFinishesTheRequestInFlight(t *testing.T) {
	s := start(t, loader.Fallback, "mish")
	connection, err := net.Dial("tcp", s.address)
	require.NoError(t, err)
	defer connection.Close()
	const body = `{"inputs": [[0, 0, 0]]}`
	fmt.Fprintf(connection, "POST /v1/models/default:predict HTTP/1.1\r\n"+
		"Host: test\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", len(body))
	answer := bufio.NewReader(connection)
	line, _ := answer.ReadString('\n')
	require.Contains(t, line, "100 Continue", "the handler is reading")

	require.NoError(t, s.cmd.Process.Signal(syscall.SIGTERM))
	s.await("finishing the requests")
	fmt.Fprint(connection, body)
	rest, err := io.ReadAll(answer)
	require.NoError(t, err)
	require.Contains(t, string(rest), `{"outputs":[[0,0,0]]}`)
	require.NoError(t, s.cmd.Wait())
}

func TestItListensOnLoopbackByDefault(t *testing.T) {
	host, _, err := net.SplitHostPort(*listen)
	require.NoError(t, err)
	require.True(t, net.ParseIP(host).IsLoopback())
}
