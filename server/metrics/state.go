package metrics

import "github.com/prometheus/client_golang/prometheus"

// WatchState adds the gauge of the state folder, which check tries at each scrape.
func (m *Metrics) WatchState(check func() error) {
	opts := prometheus.GaugeOpts{Name: "rarcane_state_writable", Help: "Whether the state folder and the audit log's folder can be written. At 0, every write is refused."}
	m.factory.NewGaugeFunc(opts, func() float64 {
		if check() != nil {
			return 0
		}
		return 1
	})
}
