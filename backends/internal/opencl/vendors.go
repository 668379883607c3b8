package opencl

import (
	"cmp"
	"errors"
	"io/fs"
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
	Library string // which that names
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

// VendorsFolder makes a folder under root for VendorsVariable, with which only the given drivers are loaded.
func VendorsFolder(root string, vendors []Vendor) (string, error) {
	dir := filepath.Join(root, string(cache.NewKey("vendors", vendors)))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	for _, v := range vendors {
		if err := os.Symlink(v.File, filepath.Join(dir, filepath.Base(v.File))); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	return dir, nil
}
