package opencl

import (
	"runtime"
	"unsafe"

	"github.com/charrnn/charrnn/backends/internal/cache"
	"github.com/charrnn/charrnn/backends/internal/dl"
	"github.com/charrnn/charrnn/backends/internal/gpu"
)

// binaryKey names a source's binary in the cache, and is false if the device's are not kept.
func (d *device) binaryKey(source string) (cache.Key, bool) {
	platform, platformErr := queryText(d.cl.getPlatformInfo, d.platform, platformName)
	platformVersion, versionErr := queryText(d.cl.getPlatformInfo, d.platform, platformVersion)
	deviceVersion, deviceErr := queryText(d.cl.getDeviceInfo, d.id, deviceVersion)
	if cache.Dir() == "" || platformErr != nil || versionErr != nil || deviceErr != nil || uncached[platform] {
		return "", false
	}
	if platform == applePlatform && d.info.Type == gpu.CPU { // it cannot load its own binaries
		return "", false
	}
	return cache.NewKey("opencl", source, buildOptions, runtime.GOARCH, platformVersion, deviceVersion,
		d.info.Driver, d.info.Name, d.info.Type, d.info.MaxGroup, d.info.LocalBytes), true
}

// uncached is the platforms whose binaries are not kept.
var uncached = map[string]bool{
	// PoCL has a cache of its own, and compiles every kernel once more when it is asked for a binary.
	"Portable Computing Language": true,
	// Oclgrind takes more build options from the environment.
	"Oclgrind": true,
}

// loadBinary returns a source's program from the cache, or 0 if there is none that the driver takes.
func (d *device) loadBinary(source string) uintptr {
	key, ok := d.binaryKey(source)
	if !ok {
		return 0
	}
	binary, _ := key.Get()
	if len(binary) == 0 {
		return 0
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	id, size, address := d.id, uintptr(len(binary)), dl.Pin(&pinner, &binary[0])
	program, err := create(d.cl.createFromBinary, d.context, 1,
		dl.Pin(&pinner, &id), dl.Pin(&pinner, &size), dl.Pin(&pinner, &address), 0)
	if err != nil || d.build(program) != nil {
		return 0
	}
	return program
}

// storeBinary puts a program in the cache, if the driver gives a binary for it.
func (d *device) storeBinary(source string, program uintptr) {
	key, ok := d.binaryKey(source)
	if !ok {
		return
	}
	size, err := query[uintptr](d.cl.getProgramInfo, program, programBinarySizes)
	if err != nil || size == 0 {
		return
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	binary := make([]byte, size)
	address := dl.Pin(&pinner, &binary[0])
	err = call(d.cl.getProgramInfo, program, programBinaries, unsafe.Sizeof(address), dl.Pin(&pinner, &address), 0)
	if err == nil {
		key.Put(binary)
	}
}
