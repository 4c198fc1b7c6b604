package tfserving

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/opbridge-go/opbridge/internal/tf/servingjson"
	"github.com/opbridge-go/opbridge/internal/tf/servingwire"
)

// ServeHTTP answers TensorFlow Serving's REST calls, which are under /v1/. It also answers /healthz, with
// 200 for as long as it runs, and /readyz, with 200 from when the set of models is Ready, until Drain.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Setting deadlines fails if middleware has wrapped the writer. The http.Server's own timeouts then apply.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(s.opts.ClientTimeout))
	asked := &request{Server: s, share: s.budget.newShare()}
	defer asked.share.release()
	reply, err := asked.route(w, r)

	_ = control.SetWriteDeadline(time.Now().Add(s.opts.ClientTimeout))
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	if s.opts.AllowCORS {
		header.Set("Access-Control-Allow-Origin", "*")
		header.Set("Access-Control-Allow-Methods", "POST, GET")
		header.Set("Access-Control-Allow-Headers", "Content-Type")
	}
	if err == nil {
		send(w, http.StatusOK, reply)
		return
	}
	asked.share.release()
	// Many clients send all of a body before they read, and would see a broken connection in place of the error.
	discard := r.ProtoMajor == 1 && r.ContentLength != 0 && !asked.arrived && control.EnableFullDuplex() == nil
	if discard {
		header.Set("Connection", "close")
	}
	send(w, httpStatusOf(err), jsonReply(map[string]string{"error": messageOf(err)}))
	if discard && control.Flush() == nil && control.SetReadDeadline(time.Now().Add(min(s.opts.ClientTimeout, 2*time.Second))) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

var modelURL = regexp.MustCompile(`(?i)^/v1/models/([^/:]+)(?:/versions/(\d+)|/labels/([^/:]+))?(|/metadata|:predict|:classify|:regress)$`)

func (r *request) route(w http.ResponseWriter, sent *http.Request) (_ servingjson.Reply, err error) {
	defer r.survive(&err)
	path, reads := sent.URL.EscapedPath(), sent.Method == http.MethodGet || sent.Method == http.MethodHead
	switch {
	case reads && path == "/readyz" && !r.isReady():
		return nil, errorf(codes.Unavailable, "the server is stopping, or a model has no good version yet: see its status")
	case reads && (path == "/readyz" || path == "/healthz"), sent.Method == http.MethodOptions && r.opts.AllowCORS:
		return jsonReply(struct{}{}), nil
	}
	code, parts := codes.InvalidArgument, modelURL.FindStringSubmatch(path)
	if parts != nil {
		spec, err := specInURL(parts[1], parts[2], parts[3])
		r.model = spec.Name
		switch action := strings.ToLower(parts[4]); {
		case err != nil:
			return nil, err
		case reads && action == "":
			return r.statusJSON(spec)
		case reads && action == "/metadata":
			return r.metadataJSON(spec)
		case sent.Method == http.MethodPost && strings.HasPrefix(action, ":"):
			return r.post(w, sent, spec, action[1:])
		}
	} else if !strings.HasPrefix(strings.ToLower(path), "/v1/") {
		code = codes.NotFound
	}
	return nil, errorf(code, "malformed request: %.20s %.200s; GET /v1/models/NAME or /v1/models/NAME/metadata, "+
		"or POST /v1/models/NAME:predict, :classify or :regress, with any /versions/NUMBER or /labels/LABEL after NAME", sent.Method, path)
}

func specInURL(name, version, label string) (spec servingwire.Spec, err error) {
	// An escaped path has only valid escapes.
	spec.Name, _ = url.PathUnescape(name)
	spec.Label, _ = url.PathUnescape(label)
	if version != "" {
		spec.Version = new(int64)
		if *spec.Version, err = strconv.ParseInt(version, 10, 64); err != nil {
			return spec, fmt.Errorf("version %.40s is too large a number", version)
		}
	}
	return spec, nil
}

func jsonReply(value any) servingjson.Reply {
	return func(out *bufio.Writer) error {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", " ")
		return encoder.Encode(value)
	}
}

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, overhead) }}

// send writes a reply, with a Content-Length if it fits one buffer. A longer one goes in chunks.
func send(w http.ResponseWriter, status int, reply servingjson.Reply) {
	body, out := &replyBody{w: w, status: status}, writers.Get().(*bufio.Writer)
	out.Reset(body)
	if reply(out) == nil { // else the client has left
		if !body.started {
			w.Header().Set("Content-Length", strconv.Itoa(out.Buffered()))
		}
		_ = out.Flush()
	}
	out.Reset(nil)
	writers.Put(out)
}

// replyBody holds the header back until there is a body.
type replyBody struct {
	w       http.ResponseWriter
	status  int
	started bool
}

func (b *replyBody) Write(data []byte) (int, error) {
	if !b.started {
		b.started = true
		b.w.WriteHeader(b.status)
	}
	return b.w.Write(data)
}
