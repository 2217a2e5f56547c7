#include "darpc/dynamic_stub.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "darpc/internal/mutex.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/descriptor.pb.h"
#include "src/base/fork.h"

namespace darpc {
namespace {

using internal::Method;
using internal::Repeatable;
using internal::Streaming;

// A call may outlive its stub, so its Method has to last as a generated one does.
const Method* InternForms(std::string name, Repeatable repeatable) {
  struct Table {
    internal::Mutex mutex;
    std::map<std::pair<std::string, Repeatable>, std::vector<Method>> forms ABSL_GUARDED_BY(mutex);
  };
  Table& table = internal::PerProcess<Table>();
  const internal::MutexLock lock(table.mutex);
  const auto [entry, added] = table.forms.try_emplace({std::move(name), repeatable});
  if (added) {
    for (const Streaming sides :
         {Streaming::kNone, Streaming::kClient, Streaming::kServer, Streaming::kBoth}) {
      entry->second.emplace_back(entry->first.first, repeatable, sides);
    }
  }
  return entry->second.data();
}

}  // namespace

DynamicStub::DynamicStub(const Channel& channel, const google::protobuf::MethodDescriptor& method)
    : channel_(channel),
      forms_(
          InternForms(std::string(method.service()->full_name()) + "/" + std::string(method.name()),
                      Repeatable{method.options().idempotency_level() !=
                                 google::protobuf::MethodOptions::IDEMPOTENCY_UNKNOWN})) {}

const Method& DynamicStub::As(Streaming streaming) const {
  return forms_[static_cast<size_t>(streaming)];
}

Future<> DynamicStub::Call(const Message& request, Message* reply,
                           const CallOptions& options) const {
  return Future<>(internal::StartCall(channel_, As(Streaming::kNone), request, reply, options));
}

ClientReader<DynamicStub::Opaque> DynamicStub::StreamReplies(const Message& request,
                                                             const CallOptions& options) const {
  return ClientReader<Opaque>(
      internal::StartStreamingCall(channel_, As(Streaming::kServer), &request, options));
}

ClientWriter<DynamicStub::Message, DynamicStub::Opaque> DynamicStub::StreamRequests(
    const CallOptions& options) const {
  return ClientWriter<Message, Opaque>(
      internal::StartStreamingCall(channel_, As(Streaming::kClient), nullptr, options));
}

ClientReaderWriter<DynamicStub::Message, DynamicStub::Opaque> DynamicStub::StreamBoth(
    const CallOptions& options) const {
  return ClientReaderWriter<Message, Opaque>(
      internal::StartStreamingCall(channel_, As(Streaming::kBoth), nullptr, options));
}

}  // namespace darpc
