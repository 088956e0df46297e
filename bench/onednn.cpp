// Prints oneDNN's median time in microseconds for one depthwise layer, in the fastest of its layouts.
// usage: onednn forward|backward|int8 CHANNELS SIZE KERNEL STRIDE RUNS, or onednn version
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

using namespace dnnl;
using Layout = memory::format_tag;
using Type = memory::data_type;

struct Layer {
  std::string kind;
  memory::dim channels, size, kernel, stride;
};

struct Kernel {
  primitive op;
  std::unordered_map<int, memory::desc> arguments;
};

// Returns nothing where a layout was forced on oneDNN and it has no generated code for it.
static std::optional<Kernel> choose(const engine &cpu, const Layer &l, Layout layout) {
  const bool int8 = l.kind == "int8";
  const memory::dim c = l.channels, out = (l.size + l.kernel / 2 * 2 - l.kernel) / l.stride + 1;
  const memory::dims stride(2, l.stride), pad(2, l.kernel / 2);
  const Type data = int8 ? Type::u8 : Type::f32;
  const memory::desc x({1, c, l.size, l.size}, data, layout), y({1, c, out, out}, data, layout);
  const memory::desc weights({c, 1, 1, l.kernel, l.kernel}, int8 ? Type::s8 : Type::f32, Layout::any);
  const memory::desc per_channel({c}, Type::f32, Layout::x);

  post_ops relu6;
  relu6.append_eltwise(algorithm::eltwise_clip, 0, 6);
  primitive_attr attributes;
  attributes.set_post_ops(relu6);
  if (int8) attributes.set_scales_mask(DNNL_ARG_WEIGHTS, 0b11);  // a scale for each group and output channel
  const convolution_forward::primitive_desc forward(cpu, prop_kind::forward_inference, algorithm::convolution_direct, x,
                                                    weights, per_channel, y, stride, pad, pad, attributes);
  if (layout != Layout::any && std::string(forward.impl_info_str()).find("jit") == std::string::npos) return {};

  if (l.kind == "backward") {
    const convolution_backward_data::primitive_desc backward(cpu, algorithm::convolution_direct, x, weights, y, stride,
                                                             pad, pad, forward);
    return Kernel{convolution_backward_data(backward),
                  {{DNNL_ARG_DIFF_DST, backward.diff_dst_desc()},
                   {DNNL_ARG_WEIGHTS, backward.weights_desc()},
                   {DNNL_ARG_DIFF_SRC, backward.diff_src_desc()}}};
  }
  Kernel kernel{convolution_forward(forward),
                {{DNNL_ARG_SRC, forward.src_desc()},
                 {DNNL_ARG_WEIGHTS, forward.weights_desc()},
                 {DNNL_ARG_BIAS, per_channel},
                 {DNNL_ARG_DST, forward.dst_desc()}}};
  if (int8) kernel.arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] = per_channel;
  return kernel;
}

static double median_us(const engine &cpu, const Kernel &kernel, int runs) {
  std::unordered_map<int, memory> buffers;
  for (const auto &[slot, desc] : kernel.arguments) {
    // The bytes of random floats serve as 8-bit data too.
    auto *values = static_cast<float *>((buffers[slot] = memory(desc, cpu)).get_data_handle());
    for (size_t i = 0; i < desc.get_size() / sizeof(float); i++) values[i] = drand48() - 0.5;
  }
  stream queue(cpu);
  std::vector<double> times(runs);
  for (double &us : times) {
    const auto start = std::chrono::steady_clock::now();
    kernel.op.execute(queue, buffers);
    queue.wait();
    us = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  return times[runs / 2];
}

int main(int argc, char **argv) {
  if (argc == 2 && std::string(argv[1]) == "version") {
    printf("%d.%d.%d\n", version()->major, version()->minor, version()->patch);
    return 0;
  }
  if (argc != 7 || atoi(argv[6]) < 1) {
    fputs("usage: onednn forward|backward|int8 CHANNELS SIZE KERNEL STRIDE RUNS, or onednn version\n", stderr);
    return 2;
  }
  const Layer layer{argv[1], atol(argv[2]), atol(argv[3]), atol(argv[4]), atol(argv[5])};
  const engine cpu(engine::kind::cpu, 0);
  std::vector<double> times;
  for (Layout layout : {Layout::any, Layout::nhwc, Layout::nChw8c, Layout::nChw16c}) {
    try {
      if (auto kernel = choose(cpu, layer, layout)) times.push_back(median_us(cpu, *kernel, atoi(argv[6])));
    } catch (const error &) {  // oneDNN does not offer this layer in this layout
    }
  }
  if (times.empty()) {
    fputs("oneDNN has no kernel for this layer\n", stderr);
    return 1;
  }
  printf("%f\n", *std::min_element(times.begin(), times.end()));
}
