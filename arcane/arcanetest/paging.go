package arcanetest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// listing is how one list is searched, filtered, sorted and paged. Its strings are space-separated field
// names; "parameter:field" where the two differ.
type listing struct {
	search, filters, sorts string
	shuffled               bool // unless sorted, the order changes on every call
	database               bool // pages hold at most 100 rows
	lazyTotal              bool // in 3.0 the totals are -1 without includeTotal
}

func (c *call) page(all []obj, l listing) obj {
	found := slices.DeleteFunc(append([]obj{}, all...), func(row obj) bool { return !c.selects(row, l) })
	if l.shuffled {
		rand.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] })
	}
	if field, known := aliases(l.sorts)[c.query.Get("sort")]; known {
		slices.SortStableFunc(found, func(a, b obj) int {
			if c.query.Get("order") == "desc" {
				a, b = b, a
			}
			return cmp.Compare(sortKey(a[field]), sortKey(b[field]))
		})
	}

	total, start, limit := len(found), max(c.number("start", 0), 0), cmp.Or(c.number("limit", 0), 20)
	switch {
	case limit < 0:
		start, limit = 0, total
	case l.database:
		limit = min(limit, 100)
		if c.dialect == V120 {
			start -= start % limit
		}
	}
	size := max(limit, 1)
	pagination := obj{"totalItems": total, "totalPages": max(1, (total+size-1)/size), "currentPage": start/size + 1, "itemsPerPage": limit}
	c.since(V30, pagination, obj{"hasNextPage": start+limit < total})
	if l.lazyTotal && !c.flag("includeTotal") {
		c.since(V30, pagination, obj{"totalItems": -1, "totalPages": -1})
	} else if !l.database {
		pagination.opt(obj{"grandTotalItems": len(all)})
	}
	return obj{"success": true, "data": found[min(start, total):min(start+limit, total)], "pagination": pagination}
}

func (c *call) selects(row obj, l listing) bool {
	for parameter, field := range aliases(l.filters) {
		wanted := strings.ToLower(c.query.Get(parameter))
		if wanted != "" && !slices.Contains(strings.Split(wanted, ","), text(row[field])) {
			return false
		}
	}
	if info, _ := row["updateInfo"].(obj); c.query.Get("updates") == "has_update" && info["hasUpdate"] != true {
		return false
	}
	needle := strings.ToLower(strings.TrimSpace(c.query.Get("search")))
	return needle == "" || slices.ContainsFunc(strings.Fields(l.search), func(field string) bool {
		return strings.Contains(text(row[field]), needle)
	})
}

func aliases(list string) map[string]string {
	fields := map[string]string{}
	for item := range strings.FieldsSeq(list) {
		parameter, field, _ := strings.Cut(item, ":")
		fields[parameter] = cmp.Or(field, parameter)
	}
	return fields
}

func text(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case []string:
		value = strings.Join(v, " ")
	}
	return strings.ToLower(fmt.Sprint(value))
}

func sortKey(value any) string {
	switch v := value.(type) {
	case time.Time:
		return sortKey(v.UnixNano())
	case int, int64:
		return fmt.Sprintf("%020d", v)
	}
	return text(value)
}

// count is the number of rows in which a field has a value.
func count(all []obj, field string, value any) (n int) {
	for _, row := range all {
		if row[field] == value {
			n++
		}
	}
	return n
}

func usageCounts(all []obj) obj {
	return obj{"counts": obj{"inuse": count(all, "inUse", true), "unused": count(all, "inUse", false), "total": len(all)}}
}
