//go:build linux || darwin

// Package fence gives tests of assembly memory whose neighbours fault.
package fence

import (
	"syscall"
	"testing"
)

// Pages returns whole pages, of at least size bytes, between two that fault when they are touched.
func Pages(t testing.TB, size int) []byte {
	page := syscall.Getpagesize()
	end := page + (size+page-1)/page*page
	all, err := syscall.Mmap(-1, 0, end+page, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(all) })
	pages := all[page:end:end]
	if err := syscall.Mprotect(pages, syscall.PROT_READ|syscall.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return pages
}

// AtEnd copies text to the end of the pages.
func AtEnd(pages, text []byte) []byte { return append(pages[len(pages)-len(text):][:0], text...) }
