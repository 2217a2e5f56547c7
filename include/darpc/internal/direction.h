// Which way a transfer moves bytes, as its initiator sees it. Not for applications.
#pragma once

namespace darpc::internal {

enum class Direction : bool { kRead, kWrite };

}  // namespace darpc::internal
