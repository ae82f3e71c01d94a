package arcanetest

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/docker"
)

// The one finding of every scan.
const (
	findingID      = "CVE-2099-0001"
	findingPackage = "busybox"
	findingVersion = "1.35.0"
)

func finding() obj {
	return obj{
		"vulnerabilityId": findingID, "pkgName": findingPackage, "installedVersion": findingVersion, "fixedVersion": "1.36.1",
		"severity": "CRITICAL", "title": "Made up",
	}
}

type scan struct {
	imageID, imageName, status, failure string
	at                                  time.Time
}

func (s *scan) completed() bool { return s != nil && s.status == "completed" }

func severities(critical int) obj {
	return obj{"critical": critical, "high": 0, "medium": 0, "low": 0, "unknown": 0, "total": critical}
}

// summary counts a finding even when it is ignored.
func (s *scan) summary() obj {
	summary := obj{"imageId": s.imageID, "scanTime": s.at, "status": s.status, "summary": severities(0)}.opt(obj{"error": s.failure})
	switch s.status {
	case "completed":
		summary["summary"] = severities(1)
	case "scanning":
		summary["scanPhase"] = "creating_container"
	}
	return summary
}

func (s *scan) result() obj {
	result := s.summary().with(obj{"imageName": s.imageName})
	if s.completed() {
		result.with(obj{"vulnerabilities": []obj{finding()}, "duration": 100, "scannerVersion": "0.0.0"})
	}
	return result
}

// scanImage answers at once, with zero counts. The result is filed under the name or id that the scan was given.
func scanImage(c *call) (any, error) {
	i, err := c.host.Image(c.id)
	if err != nil {
		return nil, failed("scan image for vulnerabilities: failed to inspect image", err)
	}
	s := &scan{imageID: c.id, imageName: append(slices.Clone(i.Tags), i.ID)[0], status: "scanning", at: c.now}
	c.host.scans[c.id] = s
	c.later(func() error {
		s.status = "completed"
		must(c.host.CreateVolume(docker.Volume{Name: "arcane-trivy-cache", Labels: map[string]string{internalLabel: "true"}}))
		err := c.host.needHelperImage()
		if err != nil {
			s.status, s.failure = "failed", err.Error()
		}
		return err
	})
	return data(c.tracked(s.result()))
}

func (c *call) scanned(view func(*scan) obj) (any, error) {
	s := c.host.scans[c.id]
	if s == nil {
		return nil, fail(http.StatusNotFound, "Vulnerability scan not found")
	}
	return data(view(s))
}

func scanResult(c *call) (any, error)  { return c.scanned((*scan).result) }
func scanSummary(c *call) (any, error) { return c.scanned((*scan).summary) }

func (h *host) completedScans() []*scan {
	var scans []*scan
	for _, key := range slices.Sorted(maps.Keys(h.scans)) {
		if _, err := h.Image(key); err == nil && h.scans[key].completed() {
			scans = append(scans, h.scans[key])
		}
	}
	return scans
}

// open reports a finding that is not ignored. An entry without the installed version hides nothing.
func (h *host) open(s *scan) bool {
	return s.completed() && h.ignoring(findingKey{s.imageID, findingID, findingPackage, findingVersion}) == nil
}

var findingListing = listing{
	search: "vulnerabilityId pkgName title imageName", filters: "severity imageName", sorts: "vulnerabilityId pkgName severity imageName",
}

func listVulnerabilities(c *call) (any, error) {
	return c.page(rows(docker.Filter(c.host.completedScans(), c.host.open), func(s *scan) obj {
		return finding().with(obj{"imageId": s.imageID, "imageName": s.imageName})
	}), findingListing), nil
}

func listImageVulnerabilities(c *call) (any, error) {
	var all []obj
	if c.host.open(c.host.scans[c.id]) {
		all = append(all, finding())
	}
	return c.page(all, findingListing), nil
}

func vulnerabilitySummary(c *call) (any, error) {
	scanned := len(c.host.completedScans())
	return data(obj{"totalImages": len(c.host.Images), "scannedImages": scanned, "summary": severities(scanned)})
}

func scannerStatus(c *call) (any, error) {
	if _, err := c.host.Image(helperImage); err == nil {
		return data(obj{"available": true, "version": "0.0.0"})
	}
	return data(obj{"available": false})
}

type findingKey struct{ imageID, id, pkg, version string }

type ignoredFinding struct {
	key        findingKey
	id, reason string
	at         time.Time
}

func (h *host) ignoring(key findingKey) *ignoredFinding {
	return docker.Find(h.ignored, func(f *ignoredFinding) bool { return f.key == key })
}

func ignoredRow(f *ignoredFinding) obj {
	return obj{
		"id": f.id, "environmentId": localID, "imageId": f.key.imageID, "vulnerabilityId": f.key.id, "pkgName": f.key.pkg,
		"installedVersion": f.key.version, "createdBy": userID, "createdAt": f.at,
	}.opt(obj{"reason": f.reason})
}

func listIgnored(c *call) (any, error) {
	all := rows(c.host.ignored, ignoredRow)
	slices.Reverse(all)
	return c.page(all, listing{search: "vulnerabilityId pkgName reason", sorts: "createdAt vulnerabilityId"}), nil
}

func ignoreVulnerability(c *call) (any, error) {
	var body struct {
		ImageID string   `json:"imageId" need:"always"`
		ID      string   `json:"vulnerabilityId" need:"always"`
		Package string   `json:"pkgName" need:"always"`
		Version string   `json:"installedVersion"`
		Reason  string   `json:"reason"`
		_       struct{} `also:"createdBy" before:"3.0"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	f := &ignoredFinding{findingKey{body.ImageID, body.ID, body.Package, body.Version}, newUUID(), body.Reason, c.now}
	if c.host.ignoring(f.key) != nil {
		return nil, fail(http.StatusConflict, "vulnerability is already ignored")
	}
	c.host.ignored = append(c.host.ignored, f)
	return data(ignoredRow(f))
}

func unignoreVulnerability(c *call) (any, error) {
	f := docker.Find(c.host.ignored, func(f *ignoredFinding) bool { return f.id == c.id })
	if f == nil {
		return nil, fail(http.StatusNotFound, "ignore record not found")
	}
	c.host.ignored = remove(c.host.ignored, f)
	return data(obj{})
}
