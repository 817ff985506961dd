import { type ReactNode, StrictMode, useEffect, useState, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import { Cluster } from "./cluster.tsx";
import { Clusters } from "./clusters.tsx";
import keel from "./keel.svg";
import { stayConnected, useLink } from "./link.ts";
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

function App(): ReactNode {
  const { state, user, client } = useLink();
  const [, cluster, tab = "", ...subject] = useSyncExternalStore(onNavigation, () => location.hash).split("/");
  const signOut = (): unknown => client?.call("Users.Logout", {}).then(() => client.close());
  return (
    <>
      <header className="bar">
        <a className="brand" href="#/">
          <img src={keel} alt="" width={26} height={26} /> Keelson
        </a>
        {cluster && <span className="crumb">{cluster}</span>}
        <span className={`pulse ${state === "live" ? "good" : "bad"}`} role="status">
          {
            { connecting: "Connecting", live: "Live", lost: "Reconnecting: this may be stale", refused: "Signed out" }[
              state
            ]
          }
        </span>
        <ThemeSwitch />
        {user && (
          <button type="button" onClick={signOut}>
            Sign out {user.name}
          </button>
        )}
      </header>
      <main>
        {state === "refused" ? (
          <p className="empty">
            You are not signed in. Run <code>keelson dashboard</code> for a link.
          </p>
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
