// Mistakes that the compiler catches.

#include <memory>
#include <string>
#include <type_traits>

#include "darpc/darpc.h"
#include "probe.darpc.h"

namespace darpc::test {
namespace {

template <typename Memory>
concept Wrappable = requires { Buffer::Wrap(std::declval<Memory>()); };
static_assert(Wrappable<std::string&> && !Wrappable<std::string>, "a temporary would dangle");
static_assert(!Wrappable<std::vector<std::string>&>, "its bytes are pointers");
static_assert(Wrappable<char (&)[4]> && !Wrappable<decltype("abc")>, "its NUL would go too");

template <typename Outcome>
concept Postable = requires(Core core, Outcome (*work)()) { core.Post(work); };
static_assert(Postable<void> && !Postable<absl::Status>, "nobody would hear of the error");

template <typename Reply>
concept ReplyOfEcho = requires(ProbeRpc::Stub stub, Reply reply) { stub.Echo({}, &reply); };
static_assert(ReplyOfEcho<Note> && !ReplyOfEcho<const Note> && !ReplyOfEcho<std::string>);

template <typename... Ts>
constexpr bool kMoveOnly =
    (... && (std::is_move_constructible_v<Ts> && !std::is_copy_constructible_v<Ts>));
static_assert(kMoveOnly<Future<>, Promise<>, Responder, Grant, Server, Poller, WorkerPool>);
static_assert(!std::is_move_constructible_v<Batch>, "it belongs to one thread's scope");

template <typename... Ts>
constexpr bool kNeverEmpty =
    (... && (!std::is_default_constructible_v<Ts> && !std::is_constructible_v<Ts, std::nullptr_t>));
static_assert(kNeverEmpty<Channel, Core, Region, ProbeRpc::Stub>);

}  // namespace
}  // namespace darpc::test
