package tfserving

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// Drain makes the health checks say that the server is not ready, and ends those that
// watch it, which would hold up a graceful stop. Calls are still answered.
func (s *Server) Drain() { s.drain.Do(func() { close(s.draining) }) }

func (s *Server) isReady() bool {
	select {
	case <-s.draining:
		return false
	default:
		return s.models.Ready()
	}
}

// RegisterHealth adds gRPC's standard health service to a server that has none of its own.
// It says SERVING from when the set of models is Ready, until Drain.
func (s *Server) RegisterHealth(server grpc.ServiceRegistrar) {
	healthpb.RegisterHealthServer(server, health{server: s})
}

type health struct {
	healthpb.UnimplementedHealthServer
	server *Server
}

var healthNames = []string{"", predictionService, modelService}

func (h health) statusOf(service string) healthpb.HealthCheckResponse_ServingStatus {
	switch {
	case !slices.Contains(healthNames, service):
		return healthpb.HealthCheckResponse_SERVICE_UNKNOWN
	case h.server.isReady():
		return healthpb.HealthCheckResponse_SERVING
	}
	return healthpb.HealthCheckResponse_NOT_SERVING
}

func (h health) Check(_ context.Context, asked *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	now := h.statusOf(asked.GetService())
	if now == healthpb.HealthCheckResponse_SERVICE_UNKNOWN {
		return nil, status.Errorf(codes.NotFound, "there is no such service: ask for one of %q", healthNames)
	}
	return &healthpb.HealthCheckResponse{Status: now}, nil
}

func (h health) List(context.Context, *healthpb.HealthListRequest) (*healthpb.HealthListResponse, error) {
	all := &healthpb.HealthListResponse{Statuses: map[string]*healthpb.HealthCheckResponse{}}
	for _, name := range healthNames {
		all.Statuses[name] = &healthpb.HealthCheckResponse{Status: h.statusOf(name)}
	}
	return all, nil
}

func (h health) Watch(asked *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for sent, draining := healthpb.HealthCheckResponse_UNKNOWN, false; ; {
		if now := h.statusOf(asked.GetService()); now != sent {
			if err := stream.Send(&healthpb.HealthCheckResponse{Status: now}); err != nil {
				return err
			}
			sent = now
		}
		if draining {
			return status.Error(codes.Unavailable, "the server is stopping")
		}
		select {
		case <-ticker.C:
		case <-h.server.draining:
			draining = true
		case <-stream.Context().Done():
			return status.FromContextError(stream.Context().Err()).Err()
		}
	}
}
