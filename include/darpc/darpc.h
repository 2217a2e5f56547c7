// darpc makes typed calls over RDMA. This header includes the whole public API except
// darpc/dynamic_stub.h, darpc/statistics.h and darpc/testing.h, which few files need. Anything that
// is in darpc::internal, or takes an argument from there, may change with any release.
//
// Unless its type says otherwise, an object that has been moved from may only be destroyed or
// assigned to.
#pragma once

#include "darpc/access.h"             // IWYU pragma: export
#include "darpc/balancing.h"          // IWYU pragma: export
#include "darpc/batch.h"              // IWYU pragma: export
#include "darpc/buffer.h"             // IWYU pragma: export
#include "darpc/channel.h"            // IWYU pragma: export
#include "darpc/completion_stream.h"  // IWYU pragma: export
#include "darpc/connection.h"         // IWYU pragma: export
#include "darpc/context.h"            // IWYU pragma: export
#include "darpc/core.h"               // IWYU pragma: export
#include "darpc/future.h"             // IWYU pragma: export
#include "darpc/interceptor.h"        // IWYU pragma: export
#include "darpc/key.h"                // IWYU pragma: export
#include "darpc/log.h"                // IWYU pragma: export
#include "darpc/memory_limit.h"       // IWYU pragma: export
#include "darpc/metadata.h"           // IWYU pragma: export
#include "darpc/options.h"            // IWYU pragma: export
#include "darpc/per_core.h"           // IWYU pragma: export
#include "darpc/pinned_memory.h"      // IWYU pragma: export
#include "darpc/poller.h"             // IWYU pragma: export
#include "darpc/promise.h"            // IWYU pragma: export
#include "darpc/region.h"             // IWYU pragma: export
#include "darpc/retry.h"              // IWYU pragma: export
#include "darpc/server.h"             // IWYU pragma: export
#include "darpc/service.h"            // IWYU pragma: export
#include "darpc/state.h"              // IWYU pragma: export
#include "darpc/status.h"             // IWYU pragma: export
#include "darpc/stream.h"             // IWYU pragma: export
#include "darpc/task.h"               // IWYU pragma: export
#include "darpc/tls.h"                // IWYU pragma: export
#include "darpc/transport.h"          // IWYU pragma: export
#include "darpc/version.h"            // IWYU pragma: export
#include "darpc/when.h"               // IWYU pragma: export
#include "darpc/worker_pool.h"        // IWYU pragma: export
