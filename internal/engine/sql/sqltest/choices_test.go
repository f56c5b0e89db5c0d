//go:build peers

package sqltest

import (
	"math/rand/v2"
	"slices"
)

// choice is a number that the generator drew, or the choices that made one part of a query. Zero always
// chooses the simplest, so a query is shrunk by dropping choices and generating it again, which keeps it well typed.
type choice struct {
	value int
	part  string
	inner []*choice
}

// chooser follows a tree of choices. Where that ends it draws more, or zeros if it has no source.
type chooser struct {
	random *rand.Rand
	at     *choice
	used   int
}

func (c *chooser) next() *choice {
	if c.used++; c.used > len(c.at.inner) {
		c.at.inner = append(c.at.inner, &choice{})
	}
	return c.at.inner[c.used-1]
}

func (c *chooser) intN(n int) int {
	drawn := c.next()
	if c.random != nil {
		drawn.value = c.random.IntN(n)
	}
	return drawn.value % n
}

func (c *chooser) oneIn(n int) bool { return c.intN(n) == n-1 }

func oneOf[T any](c *chooser, choices ...T) T { return choices[c.intN(len(choices))] }

// within keeps the choices of a part together.
func within[T any](c *chooser, part string, generate func() T) T {
	inner := c.next()
	at, used := c.at, c.used
	c.at, c.used, inner.part = inner, 0, part
	made := generate()
	inner.inner, c.at, c.used = inner.inner[:c.used], at, used
	return made
}

// sometimes generates a part one time in n.
func (c *chooser) sometimes(n int, generate func() string) string {
	return within(c, "", func() string {
		if !c.oneIn(n) {
			return ""
		}
		return generate()
	})
}

func (c *choice) all() []*choice {
	found := []*choice{c}
	for _, inner := range c.inner {
		found = append(found, inner.all()...)
	}
	return found
}

// replacing copies the tree with one choice replaced.
func (c *choice) replacing(old, with *choice) *choice {
	if c == old {
		return with.replacing(nil, nil)
	}
	copied := &choice{value: c.value, part: c.part}
	for _, inner := range c.inner {
		copied.inner = append(copied.inner, inner.replacing(old, with))
	}
	return copied
}

// shrink returns the choices of the shortest failing query that it finds in so many tries.
func shrink(root *choice, tries int, fails func(*choice) bool) *choice {
	best, tried := generate(root, nil), map[string]bool{}
	for before := ""; before != best; {
		before = best
		for i := 0; i < len(root.all()) && len(tried) < tries; i++ {
			old := root.all()[i]
			alike := slices.DeleteFunc(old.all()[1:], func(c *choice) bool { return c.part == "" || c.part != old.part })
			for _, with := range append([]*choice{{}}, alike...) {
				smaller := root.replacing(old, with)
				if query := generate(smaller, nil); len(query) < len(best) && !tried[query] {
					if tried[query] = true; fails(smaller) {
						root, best = smaller, query
						i--
						break
					}
				}
			}
		}
	}
	return root
}
