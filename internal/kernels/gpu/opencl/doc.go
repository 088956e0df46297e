// Package opencl runs plans through the OpenCL loader, which it opens at run time.
package opencl

const (
	// LibraryVariable names the loader's library, if it is not where the system keeps it.
	LibraryVariable = "LAYOUTOPT_OPENCL"
	// DeviceVariable picks the device that has it in its name, in any letter case.
	DeviceVariable = "LAYOUTOPT_OPENCL_DEVICE"
)
