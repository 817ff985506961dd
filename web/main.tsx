import { type ReactNode, StrictMode, useEffect, useState, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import { Cluster } from "./cluster.tsx";
import { Clusters } from "./clusters.tsx";
import keel from "./keel.svg";
import { signOut, stayConnected, useLink } from "./link.ts";
import { Staleness } from "./notices.tsx";
import { SignIn } from "./sign-in.tsx";
import "./styles/base.css";
import "./styles/views.css";

function onNavigation(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

function ThemeSwitch(): ReactNode {
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? "auto");
  useEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem("theme", theme);
  }, [theme]);
  return (
    <select aria-label="Theme" value={theme} onChange={({ target }) => setTheme(target.value)}>
      <option value="auto">System theme</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}

const pulses = { connecting: "Connecting", live: "Live", stale: "Stale", refused: "Signed out" } as const;

/** The address bar escapes what is typed there. An escape that is not valid is taken as it stands. */
function unescaped(hash: string): string {
  try {
    return decodeURI(hash);
  } catch {
    return hash;
  }
}

function App(): ReactNode {
  const { state, user, isSigningOut } = useLink();
  const hash = useSyncExternalStore(onNavigation, () => location.hash);
  const [, cluster, tab = "", ...subject] = unescaped(hash).split("/");
  return (
    <>
      <header className="bar">
        <a className="brand" href="#/">
          <img src={keel} alt="" width={26} height={26} /> Keelson
        </a>
        {cluster && <span className="crumb">{cluster}</span>}
        <span className={`pulse ${state === "live" ? "good" : "bad"}`} role="status">
          {pulses[state]}
        </span>
        <ThemeSwitch />
        {user && (
          <button type="button" onClick={signOut} disabled={isSigningOut}>
            Sign out {user.name}
          </button>
        )}
      </header>
      <main className={state}>
        <Staleness />
        {state === "refused" ? (
          <SignIn />
        ) : isSigningOut ? (
          <p className="empty">Signing out…</p>
        ) : cluster ? (
          <Cluster key={cluster} name={cluster} tab={tab} subject={subject.join("/")} />
        ) : (
          <Clusters />
        )}
      </main>
    </>
  );
}

void stayConnected();
createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
