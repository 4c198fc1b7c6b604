#include "tf/registry.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

namespace opbridge {
namespace {

// Where the C API is in libtensorflow, in wheels from 2.12, and in older wheels.
constexpr const char* kApiLibraries[] = {"libtensorflow.so.2", "libtensorflow_cc.so.2",
                                         "_pywrap_tensorflow_internal.so"};

// Steps through a protocol buffer that TensorFlow serialised. The messages read here hold only
// varints and length-delimited fields.
class Fields {
 public:
  Fields(const unsigned char* data, size_t size) : at_(data), end_(data + size) {}

  bool Next() {
    if (at_ >= end_) return false;
    const uint64_t tag = Varint();
    number = tag >> 3;
    value = Varint();
    bytes = at_;
    if ((tag & 7) == 0) return true;
    if ((tag & 7) != 2 || value > static_cast<uint64_t>(end_ - at_)) return false;
    at_ += value;
    return true;
  }

  bool Holds(const char* text, size_t size) const {
    return value == size && memcmp(bytes, text, size) == 0;
  }

  uint64_t number = 0;
  uint64_t value = 0;  // a varint, or the size of bytes
  const unsigned char* bytes = nullptr;

 private:
  uint64_t Varint() {
    uint64_t result = 0;
    for (int shift = 0; at_ < end_ && shift < 64; shift += 7) {
      result |= uint64_t{*at_ & 0x7fu} << shift;
      if (*at_++ < 0x80) break;
    }
    return result;
  }

  const unsigned char* at_;
  const unsigned char* end_;
};

constexpr int kDeviceTypeField = 2, kPriorityField = 6;           // of KernelDef
constexpr int kInputField = 2, kOutputField = 3, kAttrField = 4;  // of OpDef
constexpr int kNameField = 1, kKindField = 2;                     // of AttrDef
constexpr int kTypeField = 3, kTypeAttrField = 4, kNumberAttrField = 5, kTypeListAttrField = 6,
              kIsRefField = 16;  // of ArgDef

// Returns a field of a message, or an empty one.
Fields FieldOf(const Fields& message, uint64_t number) {
  for (Fields field(message.bytes, message.value); field.Next();) {
    if (field.number == number) return field;
  }
  return Fields(nullptr, 0);
}

bool Holds(const Fields& field, const char* text) {
  return field.value == strlen(text) && (!field.value || field.Holds(text, field.value));
}

bool HasType(const Fields& arg, const ArgType& ours) {
  return ours.attr && FieldOf(arg, kTypeField).value == static_cast<uint64_t>(ours.type) &&
         Holds(FieldOf(arg, kTypeAttrField), ours.attr) &&
         Holds(FieldOf(arg, kNumberAttrField), ours.length) &&
         !FieldOf(arg, kTypeListAttrField).value && !FieldOf(arg, kIsRefField).value;
}

bool IsAmong(const Fields& attr, const Signature& ours) {
  for (const AttrKind& kind : ours.attrs) {
    if (kind.name && Holds(FieldOf(attr, kNameField), kind.name)) {
      return Holds(FieldOf(attr, kKindField), kind.kind);
    }
  }
  return false;
}

// Says whether an OpDef has exactly our arguments and attrs. opdef.Fit does the same in Go.
bool Fits(Fields def, const Signature& ours) {
  int inputs = 0, outputs = 0, attrs = 0;
  while (def.Next()) {
    if (def.number == kInputField) {
      if (inputs == kMaxArgs || !HasType(def, ours.inputs[inputs++])) return false;
    } else if (def.number == kOutputField) {
      if (outputs == kMaxArgs || !HasType(def, ours.outputs[outputs++])) return false;
    } else if (def.number == kAttrField) {
      if (attrs++ == kMaxArgs || !IsAmong(def, ours)) return false;
    }
  }
  return (inputs == kMaxArgs || !ours.inputs[inputs].attr) &&
         (outputs == kMaxArgs || !ours.outputs[outputs].attr) &&
         (attrs == kMaxArgs || !ours.attrs[attrs].name);
}

template <class Function>
bool Find(void* library, const char* name, Function* function) {
  *function = reinterpret_cast<Function>(dlsym(library, name));
  return *function != nullptr;
}

}  // namespace

Registry::Registry() : status_(TF_NewStatus()) {
  bool bound = Bind(RTLD_DEFAULT);
  for (const char* name : kApiLibraries) {
    if (bound) break;
    void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    bound = library && Bind(library);
  }
  dlerror();  // so that the host does not take our failed lookups for its own
  if (bound) graph_ = new_graph_();
}

Registry::~Registry() {
  if (graph_) delete_graph_(graph_);
  TF_DeleteStatus(status_);
}

bool Registry::Bind(void* library) {
  return Find(library, "TF_NewGraph", &new_graph_) &&
         Find(library, "TF_DeleteGraph", &delete_graph_) &&
         Find(library, "TF_NewBuffer", &new_buffer_) &&
         Find(library, "TF_DeleteBuffer", &delete_buffer_) &&
         Find(library, "TF_GraphGetOpDef", &get_op_def_) &&
         Find(library, "TF_GetRegisteredKernelsForOp", &get_kernels_);
}

Definition Registry::DefinitionOf(const char* name, const OpDef& ours) const {
  if (!readable()) return Definition::kNone;
  Buffer* def = new_buffer_();
  get_op_def_(graph_, name, def, status_);
  const Definition found = TF_GetCode(status_) != TF_OK ? Definition::kNone
                           : Fits(Fields(def->data, def->size), ours.signature)
                               ? Definition::kFits
                               : Definition::kOther;
  delete_buffer_(def);
  return found;
}

Kernels Registry::KernelsOf(const char* op) const {
  Kernels kernels;
  Buffer* list = readable() ? get_kernels_(op, status_) : nullptr;
  if (!list) return kernels;
  for (Fields kernel(list->data, list->size); kernel.Next();) {
    bool cpu = false, gpu = false;
    int32_t priority = 0;
    for (Fields field(kernel.bytes, kernel.value); field.Next();) {
      if (field.number == kPriorityField) priority = static_cast<int32_t>(field.value);
      if (field.number != kDeviceTypeField) continue;
      cpu = field.Holds("CPU", 3);
      gpu = field.Holds("GPU", 3);
    }
    kernels.native_cpu |= cpu && priority == kNativePriority;
    kernels.native_gpu |= gpu && priority == kNativePriority;
    kernels.foreign |= priority != kNativePriority && priority != kFallbackPriority;
  }
  delete_buffer_(list);
  return kernels;
}

}  // namespace opbridge
