package opencl

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/charrnn/charrnn/backends/internal/cache"
)

// VendorsVariable names the folder from which OpenCL's loader takes its drivers, on Linux.
const VendorsVariable = "OCL_ICD_VENDORS"

// Vendor is an installed driver.
type Vendor struct {
	File    string // its .icd file
	Library string // The file names this library.
}

// Vendors lists the drivers that the loader would load, without loading any. It is empty where
// they cannot be told apart: outside Linux, and if the variable names no folder.
func Vendors() []Vendor {
	if runtime.GOOS != "linux" {
		return nil
	}
	dir, _ := filepath.Abs(cmp.Or(os.Getenv(VendorsVariable), os.Getenv("OPENCL_VENDOR_PATH"), "/etc/OpenCL/vendors"))
	entries, _ := os.ReadDir(dir)
	var vendors []Vendor
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		if filepath.Ext(file) != ".icd" {
			continue
		}
		if library, err := os.ReadFile(file); err == nil {
			vendors = append(vendors, Vendor{file, strings.TrimSpace(string(library))})
		}
	}
	return vendors
}

// VendorsFolder returns a folder for VendorsVariable, with which only the given drivers are loaded.
// Runs share it, so that even one that is killed leaves nothing of its own behind.
func VendorsFolder(vendors []Vendor) (string, error) {
	err := errors.New("there is no folder to write to")
	for _, root := range []func() string{cache.Dir, cache.TempDir} {
		if dir := root(); dir != "" {
			dir, _ = filepath.Abs(filepath.Join(dir, string(cache.NewKey("vendors", vendors))))
			if err = linkVendors(dir, vendors); err == nil {
				return dir, nil
			}
		}
	}
	return "", err
}

// linkVendors makes dir hold a link to each driver's file. Other processes may be doing the same.
func linkVendors(dir string, vendors []Vendor) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, v := range vendors {
		link := filepath.Join(dir, filepath.Base(v.File))
		if target, _ := os.Readlink(link); target == v.File {
			continue
		}
		// A rename replaces a damaged link, and never leaves the name missing.
		unfinished := filepath.Join(dir, ".unfinished"+rand.Text())
		if err := os.Symlink(v.File, unfinished); err != nil {
			return err
		}
		if err := os.Rename(unfinished, link); err != nil {
			return errors.Join(err, os.Remove(unfinished))
		}
	}
	return nil
}
