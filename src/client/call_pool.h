// Spare Call objects. Each thread keeps some for itself, and trades with a shared depot by the
// bundle, since a call may start on one thread and end on another.
#pragma once

namespace darpc::internal {

class Call;

Call& TakeFromCallPool();
void ReturnToCallPool(Call& call);

}  // namespace darpc::internal
