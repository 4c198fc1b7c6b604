package tfserving

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/serving"
)

func perVersion(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("opbridge_"+name, help, append([]string{"model_name", "version"}, labels...), nil)
}

var (
	inFlightMetric  = prometheus.NewDesc("opbridge_in_flight_bytes", "What requests hold of the limit on bytes in flight.", nil, nil)
	brokenMetric    = perVersion("version_broken", "1 if the version's files cannot be served.")
	callsMetric     = perVersion("calls_total", "Calls that have returned, by their outcome.", "outcome")
	runningMetric   = perVersion("calls_running", "Calls or batches that TensorFlow is working on.")
	waitingMetric   = perVersion("calls_waiting", "The length of the queue.")
	abandonedMetric = perVersion("abandoned_runs_total", "Calls or batches that TensorFlow had started when their last caller left.")
	wastedMetric    = perVersion("abandoned_seconds_total", "How long TensorFlow had those.")
	batchesMetric   = perVersion("batch_rows", "Batches, by their rows.")
	unbatchedMetric = perVersion("unbatched_signatures", "Signatures that are not batched, though batching is on.")
)

func describeVersions(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		inFlightMetric, brokenMetric, callsMetric, runningMetric, waitingMetric, abandonedMetric, wastedMetric, batchesMetric, unbatchedMetric,
	} {
		out <- desc
	}
}

func (s *Server) collectVersions(out chan<- prometheus.Metric) {
	out <- prometheus.MustNewConstMetric(inFlightMetric, prometheus.GaugeValue, float64(s.budget.used.Load()))
	for _, name := range s.models.Names() {
		statuses, _ := s.models.Status(serving.Ref{Name: name}) // an error means that there are none
		for _, status := range statuses {
			version, broken := strconv.FormatInt(status.Version, 10), 0.0
			if status.Err != nil {
				broken = 1
			}
			out <- prometheus.MustNewConstMetric(brokenMetric, prometheus.GaugeValue, broken, name, version)
			if lease, err := s.models.Acquire(serving.Ref{Name: name, Version: &status.Version}); err == nil {
				stats := lease.Model.Stats()
				lease.Release()
				collectStats(out, stats, name, version)
			}
		}
	}
}

func collectStats(out chan<- prometheus.Metric, stats inference.Stats, model, version string) {
	for outcome, count := range map[string]int64{
		"answered": stats.Calls - stats.Refused - stats.Abandoned - stats.Failed,
		"refused":  stats.Refused, "abandoned": stats.Abandoned, "failed": stats.Failed,
	} {
		out <- prometheus.MustNewConstMetric(callsMetric, prometheus.CounterValue, float64(count), model, version, outcome)
	}
	out <- prometheus.MustNewConstMetric(runningMetric, prometheus.GaugeValue, float64(stats.Running), model, version)
	out <- prometheus.MustNewConstMetric(waitingMetric, prometheus.GaugeValue, float64(stats.Waiting), model, version)
	out <- prometheus.MustNewConstMetric(unbatchedMetric, prometheus.GaugeValue, float64(len(stats.Unbatched)), model, version)
	out <- prometheus.MustNewConstMetric(abandonedMetric, prometheus.CounterValue, float64(stats.AbandonedRuns), model, version)
	out <- prometheus.MustNewConstMetric(wastedMetric, prometheus.CounterValue, stats.AbandonedTime.Seconds(), model, version)

	var batches, rows int64
	upTo := map[float64]uint64{}
	for _, bound := range prometheus.ExponentialBuckets(1, 2, 11) {
		upTo[bound] = 0
	}
	for size, count := range stats.Batches {
		batches, rows = batches+count, rows+count*int64(size)
		for bound := range upTo {
			if float64(size) <= bound {
				upTo[bound] += uint64(count)
			}
		}
	}
	out <- prometheus.MustNewConstHistogram(batchesMetric, uint64(batches), float64(rows), upTo, model, version)
}
