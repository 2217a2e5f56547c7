// The library reaches the public types' private parts only through this. Not for applications.
#pragma once

#include <utility>

#include "darpc/internal/keep_loaded.h"

namespace darpc::internal {

struct PrivateAccess {
  template <typename T, typename... Args>
  static T Make(Args&&... args) {
    return T(std::forward<Args>(args)...);
  }

  static const auto& CancellationOf(const auto& context) { return context.cancellation(); }
  static const auto& ImplOf(const auto& channel) { return channel.impl_; }
  static auto ConnectionOf(const auto& server_id) { return server_id.connection_; }
  static const auto& DefinitionOf(const auto& service) { return service.definition_; }
  static auto& EncodingOf(auto& metadata) { return metadata.encoded_; }
  static auto& HandleOf(auto& future) { return future.handle_; }
  static const auto* OwnerOf(const auto& buffer) { return buffer.owner_.get(); }
  static auto LoopOf(const auto& poller) { return poller.loop(); }
};

}  // namespace darpc::internal
