// A double of NVRTC. Its "cubin" is a length and then a shared library for the host, which stops
// at misaligned accesses, overflowing indices and overrun arrays. DOUBLE_HOME is this folder.

#include <atomic>
#include <dlfcn.h>
#include <stdint.h>
#include <string>
#include <unistd.h>
#include <vector>

#include "call.h"

namespace {

enum { SUCCESS = 0, INVALID_PROGRAM = 4, INVALID_OPTION = 5, COMPILATION = 6, INTERNAL_ERROR = 11 };

struct Program {
	std::string source, log, image;
	bool machine_code;
};

std::string read_and_remove(const std::string &path) {
	std::string data;
	if (FILE *file = fopen(path.c_str(), "rb")) {
		char chunk[1 << 16];
		while (size_t n = fread(chunk, 1, sizeof chunk, file)) data.append(chunk, n);
		fclose(file);
	}
	unlink(path.c_str());
	return data;
}

std::string exports(const std::string &source) {
	const std::string mark = "\nKERNEL(";
	std::string list;
	for (size_t at = 0; (at = source.find(mark, at)) != std::string::npos;) {
		at += mark.size();
		const size_t name = source.find(") void ", at) + strlen(") void ");
		list += "EXPORT(" + source.substr(at, source.find_first_of(",)", at) - at) + ", " + source.substr(name, source.find('(', name) - name) + ")\n";
	}
	return list;
}

int give(const std::string &data, char *to) { return memcpy(to, data.data(), data.size()), SUCCESS; }

// A copy of this library that is named libnvrtc.so.12 is version 12, which still knows Volta.
int version() {
	Dl_info self;
	return dladdr((void *)give, &self) && strstr(self.dli_fname, "libnvrtc.so.12") ? 12 : 13;
}

std::vector<int> architectures() { return version() == 12 ? std::vector{70, 75, 80, 90} : std::vector{75, 80, 90}; }

} // namespace

extern "C" {

const char *nvrtcGetErrorString(int code) { return code == COMPILATION ? "NVRTC_ERROR_COMPILATION" : "NVRTC_ERROR"; }

int nvrtcVersion(int *major, int *minor) {
	ENTER(INTERNAL_ERROR);
	return *major = version(), *minor = 0, SUCCESS;
}

int nvrtcGetNumSupportedArchs(int *count) {
	ENTER(INTERNAL_ERROR);
	return *count = architectures().size(), SUCCESS;
}

int nvrtcGetSupportedArchs(int *list) {
	ENTER(INTERNAL_ERROR);
	for (int known : architectures()) *list++ = known;
	return SUCCESS;
}

int nvrtcCreateProgram(Program **p, const char *source, const char *, int, const char *const *, const char *const *) {
	ENTER(INTERNAL_ERROR);
	return *p = new Program{source}, SUCCESS;
}

int nvrtcDestroyProgram(Program **p) {
	ENTER(INTERNAL_ERROR);
	REQUIRE(*p != nullptr, INVALID_PROGRAM);
	delete *p;
	return *p = nullptr, SUCCESS;
}

int nvrtcCompileProgram(Program *p, int count, const char *const *options) {
	static std::atomic<int> serial;
	{ ENTER(INTERNAL_ERROR); } // programs compile side by side
	std::string given;
	for (int i = 0; i < count; i++) given += options[i] + std::string(" ");
	const auto has = [&](std::string option) { return given.find(option) != std::string::npos; };
	int architecture = 0;
	for (int known : architectures()) architecture += has("_" + std::to_string(known) + " ") ? known : 0;
	REQUIRE(has("--fmad=false ") && architecture != 0, INVALID_OPTION);
	p->machine_code = has("--gpu-architecture=sm_");

	const std::string home = getenv("DOUBLE_HOME"), stem = home + "/program" + std::to_string(getpid()) + "-" + std::to_string(serial++);
	const std::string command = "${CXX:-c++} -std=c++20 -w -shared -fPIC -ffp-contract=off -fno-strict-aliasing "
		"-fsanitize=alignment,bounds,shift,signed-integer-overflow,integer-divide-by-zero -fno-sanitize-recover "
		"-fno-exceptions -fno-rtti -pipe -D__CUDA_ARCH__=" + std::to_string(10 * architecture) + " "
		"-include '" + home + "/device.h' -x c++ - -o '" + stem + ".so' 2>'" + stem + ".log'";
	FILE *compiler = popen(command.c_str(), "w");
	if (compiler == nullptr) return INTERNAL_ERROR;
	fputs((p->source + exports(p->source)).c_str(), compiler);
	const int status = pclose(compiler);
	const std::string library = read_and_remove(stem + ".so");
	const uint64_t size = library.size();
	p->log = read_and_remove(stem + ".log") + '\0';
	p->image = std::string((const char *)&size, sizeof size) + library;
	return status == 0 ? SUCCESS : COMPILATION;
}

int nvrtcGetProgramLogSize(Program *p, size_t *size) {
	ENTER(INTERNAL_ERROR);
	return *size = p->log.size(), SUCCESS;
}

int nvrtcGetProgramLog(Program *p, char *log) {
	ENTER(INTERNAL_ERROR);
	return give(p->log, log);
}

// A virtual architecture has no cubin.
int nvrtcGetCUBINSize(Program *p, size_t *size) {
	ENTER(INTERNAL_ERROR);
	return *size = p->machine_code ? p->image.size() : 0, SUCCESS;
}

int nvrtcGetCUBIN(Program *p, char *cubin) {
	ENTER(INTERNAL_ERROR);
	return give(p->machine_code ? p->image : "", cubin);
}

int nvrtcGetPTXSize(Program *p, size_t *size) {
	ENTER(INTERNAL_ERROR);
	return *size = p->image.size(), SUCCESS;
}

int nvrtcGetPTX(Program *p, char *ptx) {
	ENTER(INTERNAL_ERROR);
	return give(p->image, ptx);
}

} // extern "C"
