package compose

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
)

// maxPorts bounds the ports of a project. A TURN server takes 16,384, on both protocols.
const maxPorts = 40_000

// portRange matches [IP:][HOST[-HOST]:]FIRST-LAST[/PROTOCOL].
var portRange = regexp.MustCompile(`^(.*?(?:(\d+)-(\d+))?:)?(\d+)-(\d+)(/\w+)?$`)

// A foldedPort is how compose-go reports a range that foldRange has shortened.
type foldedPort struct {
	published string
	target    uint32
}

// foldRange shortens a range of a container's ports to its first, because
// compose-go takes seconds to write out a long one. It returns how many ports
// the text stands for. A range that is not valid is left for compose-go to refuse.
func foldRange(text string) (short string, as foldedPort, count int) {
	m := portRange.FindStringSubmatch(text)
	if m == nil {
		return text, as, 1
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(m[i]) // Too many digits give the largest number.
		return n
	}
	first, last, published := number(4), number(5), m[2] != ""
	if first > last || last > 65535 || published && number(3)-number(2) != last-first || !published && m[1] != "" && m[1] != ":" && m[1][len(m[1])-2] != ':' {
		return text, as, 1
	}
	as.target = uint32(first)
	if published {
		as.published = m[2] + "-" + m[3]
	}
	return m[1] + m[4] + m[6], as, last - first + 1
}

// fold shortens an interpolated value if it is one of the project's port ranges.
func (m *model) fold(raw, value string) string {
	if !m.portTexts[raw] {
		return value
	}
	short, as, count := foldRange(value)
	if count > 1 {
		m.folded[as] = max(m.folded[as], count)
		return short
	}
	return value
}

// rangeLengths returns how many ports each of a service's entries stands for, and 0 for a single one.
func (m *model) rangeLengths(c types.ServiceConfig) (lengths []int) {
	for _, port := range c.Ports {
		lengths = append(lengths, m.folded[foldedPort{port.Published, port.Target}])
	}
	return lengths
}

// unfolded returns a service's ports with each range written out.
func (m *model) unfolded(c types.ServiceConfig) (ports []types.ServicePortConfig) {
	for i, length := range m.rangeLengths(c) {
		from, _, _ := strings.Cut(c.Ports[i].Published, "-")
		first, err := strconv.Atoi(from)
		for n := range max(length, 1) {
			port := c.Ports[i]
			if port.Target += uint32(n); length > 0 && err == nil {
				port.Published = strconv.Itoa(first + n)
			}
			ports = append(ports, port)
		}
	}
	return ports
}

// hostPorts leaves out a port that Docker chooses, be it from a range, and those of a service on the host's network.
func (m *model) hostPorts(c types.ServiceConfig) (ports []Port) {
	if c.NetworkMode == "host" {
		return nil
	}
	for i, length := range m.rangeLengths(c) {
		port := c.Ports[i]
		first, _ := strconv.Atoi(port.Published)
		if length > 0 {
			start, _, _ := strings.Cut(port.Published, "-")
			first, _ = strconv.Atoi(start)
		}
		for n := 0; first > 0 && n < max(1, length) && m.portsListed < maxPorts; n++ {
			m.portsListed++
			ports = append(ports, Port{IP: port.HostIP, Number: first + n, Protocol: cmp.Or(port.Protocol, "tcp")})
		}
	}
	return ports
}
