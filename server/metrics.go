package server

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/job/meter"
	"github.com/varve-stream/varve/runner"
)

func (h *Handler) metrics() endpoint {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), NewCollector(h.group))
	serve := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return func(w http.ResponseWriter, r *http.Request) error {
		serve.ServeHTTP(w, r)
		return nil
	}
}

// NewCollector gives the member's metrics to a registry of your own. It needs no [Server] or [Handler].
// The collectors of several jobs can share a registry.
func NewCollector(group *runner.GroupRunner) prometheus.Collector { return collector{group} }

// collector reads this member's own figures when it is scraped.
type collector struct{ group *runner.GroupRunner }

// Describe says nothing, since the series come and go with partitions.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	if c.group == nil {
		series{out: out}.send(nil, errNoRunner)
		return
	}
	inside := job.Of(c.group)
	// Prometheus keeps the label job for itself.
	s := series{out, inside.Plan.Name}
	status := c.group.Status(context.Background())
	for _, n := range status.Nodes {
		s.counter("records_in_total", "Rows that a node took, in commits.", n.In, "node", n.Node)
		s.counter("records_out_total", "Rows that a node gave, in commits.", n.Out, "node", n.Node)
		s.counter("records_bad_total", "Records and rows that a node could not use.", n.Bad, "node", n.Node)
		s.counter("records_late_total", "Rows that came too late or too early for a node.", n.Late, "node", n.Node)
		s.gauge("state_keys", "Rows that a node has stored.", float64(n.StateKeys), "node", n.Node)
		s.gauge("state_bytes", "Memory that a node's state takes.", float64(n.StateBytes), "node", n.Node)
	}
	for _, p := range status.Partitions {
		partition := strconv.Itoa(int(p.Partition))
		for topic, lag := range p.Lag {
			s.gauge("lag_records", "Records beyond the last commit, or rows in a repartition.", float64(lag), "topic", topic, "partition", partition)
		}
		s.gauge("stalled_seconds", "How long a partition has had input and committed none.", p.Stalled.Seconds(), "partition", partition)
		for _, w := range p.Watermarks {
			s.gauge("watermark_delay_seconds", "How far a node's event time is behind the wall clock, or how long it has waited to begin.",
				time.Since(cmp.Or(w.Time, p.Since)).Seconds(), "node", w.Node, "partition", partition)
			s.flag("watermark_awaited", "1 if a node that waits for event time holds rows in the partition.", w.Awaited, "node", w.Node, "partition", partition)
		}
	}
	s.flag("ready", "1 if the member is in the group and has loaded its partitions.", status.Ready)
	s.flag("kafka_unreachable", "1 if the member is out of touch with the brokers.", inside.Outage() != nil)
	s.gauge("partitions", "Partitions that the member owns.", float64(len(status.Partitions)))
	s.counter("aborts_total", "Transactions that were aborted.", status.Aborts)
	s.counter("restarts_total", "Times that the member went back to its last commit.", status.Restarts)
	s.counter("partial_epochs_total", "Epochs that ended partial. Every member counts them.", status.PartialEpochs)
	figures := inside.Meter.Figures()
	s.histogram("commit_seconds", "Time from sealing a commit to the end of its transaction.", figures.Commits)
	s.histogram("load_seconds", "Time to load a partition's state.", figures.Loads)
	s.histogram("epoch_seconds", "Time from a complete epoch's start to its verdict. Every member times them.", figures.Epochs)
}

type series struct {
	out   chan<- prometheus.Metric
	group string
}

func (s series) describe(name, help string, labelPairs []string) *prometheus.Desc {
	labels := prometheus.Labels{"group": s.group}
	for i := 0; i < len(labelPairs); i += 2 {
		labels[labelPairs[i]] = labelPairs[i+1]
	}
	return prometheus.NewDesc("varve_"+name, help, nil, labels)
}

func (s series) send(m prometheus.Metric, err error) {
	if err != nil {
		m = prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
	s.out <- m
}

func (s series) counter(name, help string, value int64, labelPairs ...string) {
	s.send(prometheus.NewConstMetric(s.describe(name, help, labelPairs), prometheus.CounterValue, float64(value)))
}

func (s series) gauge(name, help string, value float64, labelPairs ...string) {
	s.send(prometheus.NewConstMetric(s.describe(name, help, labelPairs), prometheus.GaugeValue, value))
}

func (s series) flag(name, help string, isSet bool, labelPairs ...string) {
	var value float64
	if isSet {
		value = 1
	}
	s.gauge(name, help, value, labelPairs...)
}

func (s series) histogram(name, help string, t meter.Timing) {
	buckets := map[float64]uint64{}
	for i, bound := range meter.Bounds {
		buckets[bound] = uint64(t.AtMost[i])
	}
	s.send(prometheus.NewConstHistogram(s.describe(name, help, nil), uint64(t.Count), t.Total.Seconds(), buckets))
}
