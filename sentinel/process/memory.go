package process

import (
	"os"
	"runtime/debug"
)

// TuneMemory lets the heap grow by half between collections, where Go would let it double.
// A monitor shares its host with servers that need the memory more. GOGC overrides it.
func TuneMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
