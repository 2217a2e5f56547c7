// Key files, and the frames by which the two sides prove a key.

#include <openssl/hmac.h>

#include <array>

#include "gmock/gmock.h"
#include "tests/protocol/scripted_peer.h"

namespace darpc::internal::harness {
namespace {

// "name=secret;..." or the error.
std::string Parsed(std::string_view text) {
  const absl::StatusOr<std::vector<Key>> keys = ParseKeys(text);
  if (!keys.ok()) return std::string(keys.status().message());
  std::string all;
  for (const Key& key : *keys) all += key.name + "=" + key.secret + ";";
  return all;
}

TEST(KeyFileTest, OneLineIsTheSecretHoweverItWasSaved) {
  for (const char* text : {"s3 c:r=t#=", "s3 c:r=t#=\n", "\xef\xbb\xbfs3 c:r=t#=\r\n",
                           "\n \ts3 c:r=t#= \r\r", "# Our\u00a0key.\ns3 c:r=t#="}) {
    EXPECT_EQ(Parsed(text), "default=s3 c:r=t#=;");
  }
}

TEST(KeyFileTest, SecretIsNeverRewritten) {
  EXPECT_EQ(Parsed("\u201chu\u200bsh\u201d"), "default=\u201chu\u200bsh\u201d;");
  EXPECT_EQ(Parsed("# Ours.\nhu\u00a0sh"),
            "line 2 has a no-break space (U+00A0); replace it with a plain space");
  EXPECT_EQ(Parsed("a: hush\n\ufeffb: shush"),
            "line 2 has a byte-order mark (U+FEFF); delete that character");
}

TEST(KeyFileTest, NamedKeysKeepTheirOrder) {
  EXPECT_EQ(Parsed("new: a b\n#gone: c\nold-1 :\td\ne:f"), "new=a b;old-1=d;default=e:f;");
}

TEST(KeyFileTest, ErrorNamesTheLineAndNoSecret) {
  EXPECT_EQ(Parsed("hush\r\n\r\nshush"),
            "line 3: two keys are named default; give each a name, as in `new: SECRET`, and keep a "
            "secret on one line");
  EXPECT_EQ(Parsed("a: hush\nb: hush"), "line 2: the keys a and b have the same secret");
  EXPECT_THAT(Parsed("a:"), testing::StartsWith("line 1: a secret must have 1 to 4096 bytes"));
  EXPECT_THAT(Parsed(std::string(4097, 's')), testing::EndsWith("not 4097"));
  EXPECT_THAT(Parsed(std::string_view("h\0u\0", 4)), testing::StartsWith("line 1 is not text"));
  EXPECT_THAT(Parsed("\n#hush\n"), testing::StartsWith("there is no key"));
}

// The format is spelled out here apart from the library's.
OwnedFrame ProofOf(const std::string& prover, const std::string& secret, const OwnedFrame& clients,
                   const OwnedFrame& servers) {
  const std::string text = "darpc 1 " + prover + clients.payload + servers.payload;
  std::array<unsigned char, 32> digest = {};
  HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), nullptr);
  return {FrameType{29}, 0, {}, std::string(digest.begin(), digest.end())};
}

OwnedFrame FixedChallenge() { return {FrameType{28}, 0, {}, std::string(32, 'c')}; }

class ServerKeyTest : public ScriptedClient {
 protected:
  ServerKeyTest() { settings_.keys = keys_; }

  // Starts a server, and returns its challenge.
  OwnedFrame Challenge() {
    Start();
    Send({FixedChallenge()});
    const Frames frames = Read();
    EXPECT_EQ(frames.size(), 1);
    return frames.at(0);
  }

  void ExpectRefused() {
    EXPECT_TRUE(Is(server_->closing(), Code::kUnauthenticated));
    EXPECT_EQ(Read(), Frames{Close({}, server_->closing())});
    EXPECT_FALSE(server_->greeting().has_value());
    EXPECT_FALSE(server_->endpoint().has_bulk());
  }

  const std::vector<Key> keys_ = {{"first secret", "first"}, {"second secret", "second"}};
};

TEST_F(ServerKeyTest, ProvesTheKeyThatTheClientHasProvedAndThenTakesItsHello) {
  const OwnedFrame theirs = Challenge();
  Send({ProofOf("client", "second secret", FixedChallenge(), theirs)});
  EXPECT_EQ(Read(), Frames{ProofOf("server", "second secret", FixedChallenge(), theirs)});
  Send({Hello()});
  EXPECT_EQ(Read(), Frames{Welcome(settings_.queue_depth)});
  EXPECT_EQ(server_->endpoint().key(), &keys_[1]);
}

TEST_F(ServerKeyTest, RecordedHandshakeDoesNotReplay) {
  const OwnedFrame recorded = ProofOf("client", "first secret", FixedChallenge(), Challenge());
  Send({recorded, Hello()});
  ASSERT_TRUE(server_->greeting().has_value());
  Read();
  HangUp();
  owed_ = 0;

  Challenge();
  Send({recorded, Hello(), Request(Nth(1))});
  ExpectRefused();
}

TEST_F(ServerKeyTest, AServersProofDoesNotServeAClient) {
  const OwnedFrame theirs = Challenge();
  Send({ProofOf("server", "first secret", FixedChallenge(), theirs)});
  ExpectRefused();
}

TEST_F(ServerKeyTest, NoOtherFrameGetsAnywhereAheadOfTheProof) {
  for (uint8_t type = 0; type < static_cast<uint8_t>(FrameType::kFirstOptional); ++type) {
    SCOPED_TRACE(static_cast<int>(type));
    Challenge();
    Send({{FrameType{type}, FrameHeader::kEnd, Nth(1), std::string(32, '\0')}});
    ExpectRefused();
    HangUp();
    owed_ = 0;
  }
}

TEST_F(ServerKeyTest, UnprovenClientGetsNoMoreReceiveSlots) {
  config_.most_receive_slots = 64;
  Start();
  SendRaw(Encode({.flags = SlotHeader::kShortOfCredits, .frames = {FixedChallenge()}}));
  EXPECT_EQ(ReadSlots().at(0).credits, 1);
}

TEST_F(ServerKeyTest, ClientThatNeverProvesIsDroppedAtTheTimeout) {
  Challenge();
  env_.Run(kHandshakeTimeout);
  EXPECT_TRUE(server_->gone());
}

class ClientKeyTest : public ScriptedServer {
 protected:
  // Runs the exchange up to the client's proof, and returns the client's challenge.
  OwnedFrame AwaitProof() {
    settings_.key = &key_;
    EXPECT_TRUE(IsOk(Start("private greeting")));
    const Frames first = Read();
    EXPECT_EQ(first.size(), 1);
    Send({FixedChallenge()});
    EXPECT_EQ(Read(), Frames{ProofOf("client", key_.secret, first.at(0), FixedChallenge())});
    return first.at(0);
  }

  void ExpectGivenUp() {
    EXPECT_TRUE(Is(client_->retired(), Code::kUnauthenticated));
    EXPECT_EQ(Read(), Frames{});
  }

  const Key key_ = {"the secret"};
};

TEST_F(ClientKeyTest, GreetsOnlyAServerThatHasProvedTheKey) {
  const OwnedFrame theirs = AwaitProof();
  Send({ProofOf("server", key_.secret, theirs, FixedChallenge())});
  EXPECT_EQ(Read(), Frames{Hello("private greeting", env_.Now(), kWithAllFeatures)});
}

TEST_F(ClientKeyTest, ItsOwnProofSentBackIsRefused) {
  const OwnedFrame theirs = AwaitProof();
  Send({ProofOf("client", key_.secret, theirs, FixedChallenge())});
  ExpectGivenUp();
}

TEST_F(ClientKeyTest, ProofForAnotherChallengeIsRefused) {
  AwaitProof();
  Send({ProofOf("server", key_.secret, FixedChallenge(), FixedChallenge())});
  ExpectGivenUp();
}

TEST_F(ClientKeyTest, WelcomeInPlaceOfAProofIsRefused) {
  AwaitProof();
  Send({Welcome(1)});
  ExpectGivenUp();
}

}  // namespace
}  // namespace darpc::internal::harness
