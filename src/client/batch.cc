#include "darpc/batch.h"

#include "src/client/per_core_channels.h"
#include "src/futures/open_batches.h"

namespace darpc {

using internal::PrivateAccess;

Batch::Batch(const Channel& channel)
    : channel_(PrivateAccess::Make<Channel>(internal::LocalImplOf(channel))) {
  internal::BeginBatch(*this, *PrivateAccess::ImplOf(channel_));
}

Batch::~Batch() { internal::EndBatch(*this); }

}  // namespace darpc
