package cpu

import (
	"regexp"

	"golang.org/x/sys/windows/registry"
)

func processorName() string { return processorValue("ProcessorNameString") }

func processorModel() (family, model string) {
	found := regexp.MustCompile(`Family (\w+) Model (\w+)`).FindStringSubmatch(processorValue("Identifier"))
	if found == nil {
		return "", ""
	}
	return found[1], found[2]
}

func processorValue(name string) string {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `HARDWARE\DESCRIPTION\System\CentralProcessor\0`,
		registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	value, _, _ := key.GetStringValue(name)
	return value
}

func preferHugePages([]float32) {}
